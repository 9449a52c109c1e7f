import { z, type ZodType } from "zod";
import { VERSION } from "../../platform/version.ts";
import { ERROR_CODES } from "./errors.ts";
import type { Route } from "./route.ts";
import { withPartitionWord } from "../../model/partition.ts";

const errorReply = z.object({
  error: z.object({
    code: z.enum(ERROR_CODES),
    message: z.string(),
    fields: z.record(z.string(), z.string()).optional().describe("Problems by parameter name"),
  }),
});

export function openApiDocument(routes: Record<string, Route[]>): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const [tag, group] of Object.entries(routes)) {
    for (const route of group) {
      (paths[route.path.replace(/:(\w+)/g, "{$1}")] ??= {})[route.method] = operation(tag, route);
    }
  }
  return {
    openapi: "3.1.0",
    info: { title: "Signalbox", version: VERSION },
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
      responses: {
        Error: { description: "The cause, and what would work", content: json(errorReply, "output") },
      },
    },
  };
}

function operation(tag: string, route: Route): object {
  const query = route.query ? jsonSchema(route.query, "input") : {};
  const content = route.upload ? { [route.upload]: {} } : route.body && json(route.body, "input");
  return {
    operationId:
      route.method + route.path.slice("/v1".length).replace(/\W+(\w)/g, (_, c: string) => c.toUpperCase()),
    summary: route.summary,
    tags: [tag],
    security: route.open ? [] : undefined,
    parameters: [
      ...[...route.path.matchAll(/:(\w+)/g)].map(([, name]) => ({
        name,
        in: "path",
        required: true,
        schema: { type: "string" },
      })),
      ...Object.entries(query.properties ?? {}).map(([name, schema]) => ({
        name,
        in: "query",
        required: query.required?.includes(name) ?? false,
        schema,
      })),
    ],
    requestBody: content && { content },
    responses: {
      200: { description: "Done", content: route.reply && json(route.reply, "output") },
      default: { $ref: "#/components/responses/Error" },
    },
  };
}

function json(schema: ZodType, io: "input" | "output"): object {
  return { "application/json": { schema: jsonSchema(schema, io) } };
}

function jsonSchema(schema: ZodType, io: "input" | "output"): z.core.JSONSchema.BaseSchema {
  const { $schema: _dialect, ...rest } = z.toJSONSchema(schema, {
    io,
    unrepresentable: "any",
    override({ zodSchema, jsonSchema: made }) {
      if (zodSchema instanceof z.ZodDate) Object.assign(made, { type: "string", format: "date-time" });
      if (made.description) made.description = withPartitionWord(made.description);
      // Its pattern is hundreds of characters that say what the format already does.
      if (made.format) delete made.pattern;
    },
  });
  return rest;
}
