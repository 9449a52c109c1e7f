import { z } from "zod";
import {
  connectionName,
  connectionText,
  connectionUrl,
  type Resolved,
} from "../../../definitions/connections.ts";

const tokenCommand = z.strictObject({
  command: z.string().min(1).describe("Prints a token, and is run again when that expires"),
  env: z.record(z.string(), connectionText).optional(),
});

export const airflowConnection = z
  .strictObject({
    type: z.literal("airflow"),
    url: connectionUrl,
    version: z.literal([2, 3]).optional().describe("Airflow's major version; 3 by default"),
    username: connectionText.optional(),
    password: connectionText.optional(),
    token: z
      .union([...connectionText.options, tokenCommand])
      .optional()
      .describe("A bearer token, in place of the user name and password"),
    mwaa: z
      .strictObject({ connection: connectionName, environment: z.string().min(1) })
      .optional()
      .describe("Sign in to this Amazon MWAA environment, with a connection of type aws"),
    headers: z.record(z.string(), connectionText).optional().describe("Sent with every request"),
  })
  .refine(
    ({ mwaa, token, username }) => !mwaa || !(token ?? username),
    "With mwaa, give no token or username",
  );

export type AirflowConnection = Resolved<z.infer<typeof airflowConnection>>;
