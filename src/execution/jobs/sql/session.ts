import { z } from "zod";
import type { Json } from "../../../model/json.ts";
import { connectionText, type Resolved } from "../../../definitions/connections.ts";

export function sqlConnection<Type extends string>(type: Type): z.ZodType {
  return fields
    .extend({ type: z.literal(type) })
    .refine((db) => !db.url !== !db.host, "Give either url or host");
}

const fields = z.strictObject({
  type: z.string(),
  url: connectionText.optional(),
  host: connectionText.optional(),
  port: z.int().optional(),
  database: connectionText.optional(),
  username: connectionText.optional(),
  password: connectionText.optional(),
  ssl: z
    .union([z.boolean(), z.strictObject({ ca: connectionText })])
    .optional()
    .describe("TLS with the certificate checked, against `ca` if given"),
});

export type SqlConnection = Resolved<z.infer<typeof fields>>;

/** One connection to a database, for one attempt. */
export interface SqlSession {
  /** Binds the values, which must be those that the text asks for, and hands over rows as they come. */
  run(text: string, values: Json[], listener?: RowListener): Promise<{ changed: number }>;
  inTransaction(): Promise<boolean>;
  /** Stops the running statement on the server, which closing the socket would not. Throws if it may go on. */
  interrupt(): Promise<void>;
  close(): Promise<void>;
  /** The statement itself is at fault, so trying it again would not help. */
  isMistake(error: unknown): boolean;
}

export interface RowListener {
  /** Another statement's rows begin. */
  onResult(columns: string[]): void;
  onRow(values: Json[]): void;
}

export const CONNECT_TIMEOUT = 30_000;
