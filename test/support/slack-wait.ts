import { once } from "node:events";
import type { Surface } from "../../sandbox/slack/person.ts";
import type { SlackSandbox } from "../../sandbox/slack/sandbox.ts";
import type { Call } from "../../sandbox/slack/state.ts";
import { textOf } from "./slack-text.ts";

const PATIENCE_MS = 15_000;

export type Match<T> = string | RegExp | ((candidate: T) => boolean);

/** An update on condition that the view is still as it was, which the app expects Slack to refuse at times. */
const cameTooLate = ({ method, args, error }: Call) =>
  method.startsWith("views.") &&
  Boolean(args.hash ?? args.external_id) &&
  /^(not_found|hash_conflict)$/.test(error!);

/** Calls that Slack refused through the app's own fault. */
export const refusalsOf = (sandbox: SlackSandbox): Call[] =>
  sandbox.calls.filter((call) => call.error && !call.injected && !cameTooLate(call));

function matches<T extends Surface>(candidate: T, match: Match<T> = ""): boolean {
  if (typeof match === "function") return match(candidate);
  return typeof match === "string" ? textOf(candidate).includes(match) : textOf(candidate).search(match) >= 0;
}

/** Resolves with the newest candidate that matches, as soon as there is one. */
export async function waitFor<T extends Surface>(
  sandbox: SlackSandbox,
  what: string,
  candidates: () => T[],
  match?: Match<T>,
): Promise<T> {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  while (!signal.aborted) {
    const found = candidates().findLast((candidate) => matches(candidate, match));
    if (found) return found;
    await once(sandbox.workspace, "change", { signal }).catch(() => {});
  }
  const report = [
    `Waited in vain for ${what}${match ? ` matching ${String(match)}` : ""}.`,
    ...candidates()
      .slice(-5)
      .map((candidate) => `Saw:\n${textOf(candidate)}`),
    ...sandbox.state.messages.all.slice(-2).map((last) => `Lately in ${last.channel}:\n${textOf(last)}`),
    ...refusalsOf(sandbox).map(
      (call) => `Slack refused ${call.method}: ${call.error} ${call.details?.join(" ")}`,
    ),
  ];
  throw new Error(report.join("\n\n"));
}
