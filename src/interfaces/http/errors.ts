import type { ErrorRequestHandler, Response } from "express";
import type { Logger } from "pino";
import { Refusal, type RefusalCode } from "../../model/errors.ts";

const STATUS = {
  invalid: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  method_not_allowed: 405,
  conflict: 409,
  too_large: 413,
  internal: 500,
  unavailable: 503,
} satisfies Record<RefusalCode, number> & Record<string, number>;

export const ERROR_CODES = Object.keys(STATUS);

export function sendError(
  response: Response,
  code: keyof typeof STATUS,
  message: string,
  fields: Record<string, string> = {},
): void {
  if (code === "unavailable") response.set("Retry-After", "2");
  if (code === "unauthorized") response.set("WWW-Authenticate", "Bearer");
  const error = Object.keys(fields).length > 0 ? { code, message, fields } : { code, message };
  response.status(STATUS[code]).json({ error });
}

export function errorHandler(log: Logger): ErrorRequestHandler {
  return (
    error: Error & { type?: string; status?: number; code?: string; limit?: number },
    request,
    response,
    _next,
  ) => {
    if (error instanceof Refusal) return sendError(response, error.code, error.message, error.fields);
    if (error.type === "entity.too.large") {
      return sendError(response, "too_large", `The body is over the limit of ${error.limit} bytes.`);
    }
    if (error.status && error.status < 500) return sendError(response, "invalid", error.message);
    // Postgres's classes for a value it cannot take, or one too long for an index.
    if (/^(22|54)\w{3}$/.test(error.code ?? "")) {
      return sendError(response, "invalid", `A value cannot be stored: ${error.message}.`);
    }
    log.error({ err: error, method: request.method, route: request.route?.path }, "An API call failed");
    sendError(response, "internal", "Something went wrong in Signalbox. Its log has the cause.");
  };
}
