import { z } from "zod";
import { json } from "../../../definitions/schemas/fields.ts";
import { MINUTE } from "../../../model/clock.ts";
import { stringifyJson, tryParseJson } from "../../../model/json.ts";
import type { JobContext, JobOutcome, JobType } from "../../../definitions/job-type.ts";
import { giveUpAfter, sendOnce, stopUnstoppable } from "../remote/once.ts";
import {
  awsConnection,
  awsError,
  awsFields,
  awsOf,
  consoleLink,
  lambdaClient,
  probeAws,
} from "./connection.ts";

const schema = z.strictObject({
  ...awsFields,
  function: z.string().min(1).describe("A name or ARN"),
  qualifier: z.string().optional().describe("A version or alias"),
  payload: json.optional(),
});

export type LambdaSettings = z.infer<typeof schema>;

interface FunctionFailure {
  errorType?: string;
  errorMessage?: string;
  trace?: string[];
  stackTrace?: string[];
}

/** Just over the longest that Lambda lets a synchronous call run. */
const LONGEST_INVOCATION = 31 * MINUTE;
/** How long a start is retried while Lambda throttles it or cannot be reached. */
const PATIENCE = 10 * MINUTE;

function describeFailure(text: string): string {
  const { errorType, errorMessage, trace, stackTrace } = tryParseJson<FunctionFailure>(text) ?? {};
  const cause = [errorType, errorMessage].filter(Boolean).join(": ") || text || "The function failed";
  return [cause, trace ?? stackTrace ?? []].flat().join("\n");
}

/** Lambda sends the last 4 KB, which may begin in the middle of a secret. */
function logTail(encoded = ""): string {
  const text = Buffer.from(encoded, "base64").toString();
  return Buffer.byteLength(text) < 4000 ? text : text.replace(/^.*\n?/, "");
}

async function invoke(context: JobContext<LambdaSettings>): Promise<JobOutcome<never>> {
  const { function: name, qualifier, payload = {} } = context.settings;
  const aws = await awsOf(context);
  const lambda = await lambdaClient(aws);
  const input = {
    FunctionName: name,
    Qualifier: qualifier,
    Payload: stringifyJson(payload),
    LogType: "Tail" as const,
    ClientContext: btoa(JSON.stringify({ custom: { signalboxKey: context.key } })),
  };
  const reply = await sendOnce(context, `the Lambda function ${name}`, () =>
    lambda
      .invoke(input, { abortSignal: context.signal, requestTimeout: LONGEST_INVOCATION })
      .catch((error: unknown) => Promise.reject(awsError(error))),
  );
  context.write(logTail(reply.LogResult));
  const text = reply.Payload?.transformToString() ?? "";
  const page = `/functions/${encodeURIComponent(name.replace(/^.*function:|:.*$/g, ""))}?tab=monitoring`;
  const link = consoleLink(aws, "lambda", page);
  // A function that throws still answers 200.
  if (reply.FunctionError) return { state: "failed", error: describeFailure(text), link };
  const output = tryParseJson(text);
  return { state: "succeeded", output: output === undefined ? text || null : output, link };
}

export const lambdaJob: JobType<LambdaSettings, never> = {
  name: "lambda",
  schema,
  literal: ["connection"],
  connections: { aws: awsConnection },
  adopts: true,
  start: (context) => invoke(context).catch((error: unknown) => giveUpAfter(PATIENCE, context, error)),
  cancel: async (_handle, context) => stopUnstoppable(context),
  probe: probeAws,
};
