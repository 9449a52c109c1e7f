import type { Readable } from "node:stream";
import { z } from "zod";
import { PermanentError } from "../../../model/errors.ts";
import { LIMITS } from "../../../model/limits.ts";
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

/**
 * Breaks the connection when too much arrives for one row: a driver gathers it whole, and would run the worker out of
 * memory or past the longest string. Call the result at each row or other message that is complete.
 */
export function limitRowSize(stream: Readable): () => void {
  let bytes = 0;
  stream.on("data", (chunk: Buffer) => {
    if ((bytes += chunk.length) <= LIMITS.sqlRowBytes) return;
    const limit = LIMITS.sqlRowBytes / 1024 / 1024;
    stream.destroy(
      new PermanentError(`A row is larger than ${limit} MiB. Select less of it, such as its length.`),
    );
  });
  return () => void (bytes = 0);
}

export const CONNECT_TIMEOUT = 30_000;
