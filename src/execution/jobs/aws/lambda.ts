import { z } from "zod";
import { json } from "../../../definitions/schemas/fields.ts";
import { MINUTE } from "../../../model/clock.ts";
import { messageOf } from "../../../model/errors.ts";
import { LIMITS } from "../../../model/limits.ts";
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
  output: z.boolean().optional().describe("false keeps no reply"),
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

/** A function on managed instances does, before it runs. */
function refusesTail(error: unknown): boolean {
  return (error as Error).name === "InvalidParameterValueException" && /tail log/i.test(messageOf(error));
}

async function invoke(context: JobContext<LambdaSettings>): Promise<JobOutcome<never>> {
  const { function: name, qualifier, payload = {} } = context.settings;
  const aws = await awsOf(context);
  const lambda = await lambdaClient(aws);
  const input = {
    FunctionName: name,
    Qualifier: qualifier,
    Payload: stringifyJson(payload),
    ClientContext: btoa(JSON.stringify({ custom: { signalboxKey: context.key } })),
  };
  const options = { abortSignal: context.signal, requestTimeout: LONGEST_INVOCATION };
  const reply = await sendOnce(context, `the Lambda function ${name}`, () =>
    lambda
      .invoke({ ...input, LogType: "Tail" }, options)
      .catch((error: unknown) => (refusesTail(error) ? lambda.invoke(input, options) : Promise.reject(error)))
      .catch((error: unknown) => Promise.reject(awsError(error))),
  );
  context.write(logTail(reply.LogResult));
  const text = reply.Payload?.transformToString() ?? "";
  const page = `/functions/${encodeURIComponent(name.replace(/^.*function:|:.*$/g, ""))}?tab=monitoring`;
  const link = consoleLink(aws, "lambda", page);
  // A function that throws still answers 200.
  if (reply.FunctionError) return { state: "failed", error: describeFailure(text), link };
  if (context.settings.output === false) return { state: "succeeded", link };
  if (Buffer.byteLength(text) > LIMITS.outputBytes) {
    const error = `The function succeeded, but its reply is over ${LIMITS.outputBytes} bytes. Set "output: false".`;
    return { state: "failed", error, permanent: true, link };
  }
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
