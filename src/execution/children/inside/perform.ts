import type { JobContext, JobOutcome, JobType } from "../../../definitions/job-type.ts";
import type { TemplateScope } from "../../../definitions/templates/templates.ts";
import { messageOf, PermanentError } from "../../../model/errors.ts";
import { type Json, stringifyJson } from "../../../model/json.ts";
import { outputOf } from "../../worker/code-output.ts";
import { outputJson } from "../../worker/reports.ts";
import { type CallMessage, clipped, type JobMethod, type JobTraits, unpack } from "../messages.ts";
import { contextOf, MirroredRedactor, type Surroundings } from "./context.ts";
import type { Attempt } from "./link.ts";
import type { ProjectCode } from "./project-code.ts";

interface Values {
  data: Record<string, unknown>;
  handle: unknown;
  scope: TemplateScope;
}

/** Runs one call, and gives what it returned as JSON. */
export async function perform(
  call: CallMessage,
  attempt: Attempt,
  around: Surroundings & { code: ProjectCode; settings: unknown },
): Promise<string | undefined> {
  const { work, file } = call;
  const { data, handle, scope } = unpack<Values>(call.values);
  if (work.kind === "task") {
    data.settings = around.settings;
    const code = await around.code.task(file, work.pipeline, work.task);
    attempt.stopper.throwIfStopped();
    return outputJson(await outputOf(code(contextOf(call, data, attempt, around))));
  }
  const type = await around.code.jobType(file, work.type);
  const { fillSettings } = await import("../../worker/job-settings.ts");
  attempt.stopper.throwIfStopped();
  const redactor = new MirroredRedactor(call);
  data.settings = fillSettings(type, data.settings as Json, { ...scope, redactor });
  return stringifyJson(
    await callJob(type, work.method, handle, contextOf(call, data, attempt, around, redactor)),
  );
}

async function callJob(
  type: JobType,
  method: JobMethod,
  handle: unknown,
  context: JobContext<unknown>,
): Promise<unknown> {
  switch (method) {
    case "describe": {
      const methods = (["check", "cancel", "nameOf"] as const).filter((name) => type[name]);
      return { adopts: type.adopts ?? false, methods } satisfies JobTraits;
    }
    case "start":
      return checked(await type.start(context));
    case "check":
      return checked(await type.check!(handle, context));
    case "cancel":
      return type.cancel!(handle, context);
    case "nameOf":
      return type.nameOf!(handle, context.settings);
  }
}

/** An output that is too large, or that JSON would change, is refused before it reaches the worker. */
function checked(outcome: JobOutcome<unknown>): JobOutcome<unknown> {
  if (outcome.state === "failed") return { ...outcome, error: clipped(messageOf(outcome.error)) };
  try {
    if (outcome.state === "succeeded") outputJson(outcome.output);
    return outcome;
  } catch (error) {
    if (!(error instanceof PermanentError)) throw error;
    return { state: "failed", error: error.message, permanent: true, link: outcome.link };
  }
}
