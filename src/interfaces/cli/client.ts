import { messageOf, Refusal, type RefusalCode } from "../../model/errors.ts";
import { parseJson, stringifyJson } from "../../model/json.ts";
import { below, requestBytes } from "../../platform/http-client.ts";

type Query = Record<string, string | number | boolean | undefined>;

/** A value as it arrives after a trip through JSON. */
export type Wire<Value> = Value extends Date
  ? string
  : Value extends object
    ? { [Key in keyof Value]: Wire<Value[Key]> }
    : Value;

/** A reply that is not JSON comes back as text. A `Uint8Array` body is sent as it is. */
export interface ApiClient {
  base: string;
  get<Reply>(path: string, query?: Query): Promise<Reply>;
  post<Reply>(path: string, body?: object, query?: Query): Promise<Reply>;
  put<Reply>(path: string, body?: object): Promise<Reply>;
  patch<Reply>(path: string, body?: object): Promise<Reply>;
  delete<Reply>(path: string, query?: Query): Promise<Reply>;
}

const ANSWER_WITHIN = 120_000;

/** A template tag that keeps typed names from changing the path: path`/v1/runs/${id}`. */
export function path(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export function apiClient(base: string, token: string, timeout = ANSWER_WITHIN): ApiClient {
  async function send<Reply>(method: string, to: string, query: Query = {}, body?: object): Promise<Reply> {
    const url = below(base, to);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const isFile = body instanceof Uint8Array;
    const headers = {
      authorization: `Bearer ${token.trim()}`,
      "content-type": isFile ? "application/octet-stream" : "application/json",
    };
    const request = { method, headers, body: isFile ? body : stringifyJson(body), timeout };
    const response = await requestBytes(url, request, Infinity).catch((error: Error) => {
      throw new Refusal(
        "unavailable",
        `Cannot reach Signalbox at ${url.origin} (${messageOf(error)}). Is SIGNALBOX_URL right?`,
      );
    });
    const type = response.header("content-type") ?? "";
    const text = new TextDecoder().decode(response.body);
    const reply: unknown = type.includes("json") ? parseJson(text) : text;
    if (response.ok && !type.includes("html")) return reply as Reply;
    const { error } = reply as {
      error?: { code?: RefusalCode; message?: string; fields?: Record<string, string> };
    };
    const server = response.status === 401 ? ` The server asked was ${url.origin}.` : "";
    if (error?.code && error.message) throw new Refusal(error.code, error.message + server, error.fields);
    throw new Refusal(
      response.status >= 500 ? "unavailable" : "invalid",
      `${url.origin} answered ${response.status}, but not as Signalbox does. Is SIGNALBOX_URL right?`,
    );
  }
  return {
    base,
    get: (where, query) => send("GET", where, query),
    post: (where, body = {}, query) => send("POST", where, query, body),
    put: (where, body = {}) => send("PUT", where, {}, body),
    patch: (where, body = {}) => send("PATCH", where, {}, body),
    delete: (where, query) => send("DELETE", where, query),
  };
}
