import { z } from "zod";
import { json, positiveDuration } from "../../../definitions/schemas/fields.ts";
import {
  connectionText,
  type Resolved,
  connectionName,
  connectionUrl,
} from "../../../definitions/connections.ts";

export const httpConnection = z.strictObject({
  type: z.literal("http"),
  url: connectionUrl.describe("What a task's url is added to"),
  headers: z.record(z.string(), connectionText).optional(),
  token: connectionText.optional().describe("Sent as a bearer token"),
  username: connectionText.optional(),
  password: connectionText.optional(),
});

export type HttpConnection = Resolved<z.infer<typeof httpConnection>>;

const method = z
  .string()
  .regex(/^(GET|HEAD|POST|PUT|PATCH|DELETE)$/i, "Use GET, HEAD, POST, PUT, PATCH or DELETE");
const scalar = z.union([z.string(), z.number(), z.boolean()]);
const scalars = z.union([scalar, z.array(scalar)]);
const followUpUrl = z
  .string()
  .describe("A name in single braces, such as /jobs/{id}, is a field of the first reply");

const headerValue = scalar.refine(
  (value) => /^(?![ \t])[\t -~]*(?<![ \t])$/.test(String(value)),
  "A header cannot carry a line break, outer spaces or anything but ASCII. Send this in the body or the query",
);

/** How to read a reply or a callback that says how the job is doing. */
export const statusFields = {
  field: z.string().optional().describe("A dotted path into the JSON; status by default"),
  success: scalars.optional(),
  failure: scalars.optional(),
  error: z.string().optional().describe("The field that holds the cause; error or message by default"),
};

const options = z
  .strictObject({
    connection: connectionName.optional(),
    url: z.string().optional(),
    method: method.optional().describe("POST when there is a body or a callback, otherwise GET"),
    query: z.record(z.string(), z.json()).optional(),
    headers: z.record(z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/), headerValue).optional(),
    json: json.optional(),
    form: z.record(z.string(), z.json()).optional(),
    body: z.string().optional(),
    accept: z
      .array(z.int().min(200).max(599))
      .optional()
      .describe("Statuses besides 2xx that are no failure"),
    output: z.boolean().optional().describe("false keeps no reply"),
    poll: z
      .union([
        z.literal(true),
        z.strictObject({ url: followUpUrl.optional(), every: positiveDuration.optional(), ...statusFields }),
      ])
      .optional(),
    callback: z
      .union([
        z.literal(true),
        z.strictObject({
          as: z.string().optional().describe("The member of `json` that carries the callback's address"),
          ...statusFields,
        }),
      ])
      .optional(),
    cancel: z.strictObject({ url: followUpUrl.optional(), method: method.optional() }).optional(),
  })
  .refine((task) => task.url || task.connection, "Give a url or a connection")
  .refine(
    (task) => task.connection || !task.url || /^(https?:\/\/|\{\{)/i.test(task.url),
    "Without a connection, the url must start with http:// or https://",
  )
  .refine(
    (task) => [task.json, task.form, task.body].filter((body) => body !== undefined).length < 2,
    "Give only one of json, form and body",
  )
  .refine((task) => !task.cancel || task.poll || task.callback, "cancel needs poll or callback");

export const httpSchema = z.union([z.string().regex(/^(https?:\/\/|\{\{)/i, "Give a url"), options]);

export type HttpSettings = z.infer<typeof httpSchema>;
export type HttpOptions = z.infer<typeof options>;
export type StatusRule = z.infer<z.ZodObject<typeof statusFields>>;

/** `poll: true` and `callback: true` take every default. */
export function detailsOf<Details extends object>(setting: true | Details | undefined): Partial<Details> {
  return typeof setting === "object" ? setting : {};
}
