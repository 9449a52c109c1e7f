import type { WebClient } from "@slack/web-api";
import { SAMPLE_MESSAGES, SAMPLE_VIEWS } from "../../../../blocks/samples.ts";
import { failureOf } from "../../../platform/slack/failures.ts";
import { type Finding, ok, warning } from "../finding.ts";

const CHECK = "Slack blocks";

/** Has Slack validate each shape, which posts nothing. */
export async function checkBlocks(client: WebClient): Promise<Finding[]> {
  const shapes = [
    ...Object.entries(SAMPLE_MESSAGES).map(([name, { blocks }]) => ({ name, payload: { blocks } })),
    ...Object.entries(SAMPLE_VIEWS).map(([name, view]) => ({ name, payload: { view } })),
  ];
  const findings: Finding[] = [];
  for (const { name, payload } of shapes) {
    try {
      await client.apiCall("blocks.validate", payload);
    } catch (error) {
      const { kind, reason } = failureOf(error);
      if (kind !== "payload") {
        const fix = 'Run "signalbox doctor --slack-test <channel>", which tries them instead.';
        return [...findings, warning(CHECK, `Slack would not validate them (${reason}).`, fix)];
      }
      const effect = "view" in payload ? "It may not open." : "Such messages are sent as plain text instead.";
      findings.push(
        warning(CHECK, `Slack refuses the ${name}: ${refusalIn(error)}.`, `${effect} Please report this.`),
      );
    }
  }
  return findings.length > 0 ? findings : [ok(CHECK, `Slack accepts all ${shapes.length} shapes.`)];
}

/** Slack's code, with the details that point into the payload. */
export function refusalIn(error: unknown): string {
  const { errors } = (error as { data?: { errors?: unknown[] } }).data ?? {};
  return [failureOf(error).reason, errors?.length && JSON.stringify(errors)].filter(Boolean).join(" ");
}
