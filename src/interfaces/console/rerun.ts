import { randomUUID } from "node:crypto";
import { z } from "zod";
import { draftOf, previewAsMessage, subjectOf } from "../../../commands/runs/rerun.ts";
import { Refusal } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Actor } from "../../model/permissions.ts";
import { nameOf } from "../../operations/console/shown.ts";
import { findRuns } from "../../operations/runs/find-runs.ts";
import { runsById } from "../../operations/runs/runs.ts";
import { slackClient } from "../../platform/slack/client.ts";
import type { Services } from "../../services.ts";
import { isoDate, name } from "../http/fields.ts";
import { Conversation } from "../slack/conversation.ts";

export const selection = z.strictObject({
  runIds: z.array(z.number().int().min(1)).max(1000).default([]),
  /** Cells of the grid, each standing for all its runs. */
  days: z
    .array(z.strictObject({ pipeline: name, date: isoDate, partition: name.optional() }))
    .max(1000)
    .default([]),
  downstream: z.boolean().default(false),
});

/** The console changes nothing itself: it sends the preview that `/rerun` would show, to be confirmed in Slack. */
export async function sendPreview(
  services: Services,
  actor: Actor,
  { runIds, days, downstream }: z.output<typeof selection>,
): Promise<void> {
  if (actor.kind !== "slack")
    throw new Refusal("forbidden", 'Previews go to people in Slack. With a token, use "signalbox rerun".');
  const runs = new Map((await runsById(services, actor, runIds)).map((run) => [run.id, run]));
  for (const day of days) {
    for (const run of await findRuns(services, actor, day)) runs.set(run.id, run);
    if (runs.size > LIMITS.runsInRerun)
      throw new Refusal("too_large", `A rerun takes at most ${LIMITS.runsInRerun} runs. Select fewer.`);
  }
  const origin = { userId: actor.id, requestId: randomUUID() };
  const context = await new Conversation(services, await slackClient(services), origin, undefined).context();
  const draft = draftOf(context, subjectOf([...runs.values()]), { downstream });
  const preview = await previewAsMessage(context, draft).catch(async (error: unknown) => {
    if (!(error instanceof Refusal) || error.code !== "forbidden") throw error;
    // It names who can help by their ids, which only Slack would turn into names.
    const words = error.message.split(/\b([USW][A-Z0-9]{3,})\b/);
    const named = words.map(async (word, index) => (index % 2 ? nameOf(services, word) : word));
    throw new Refusal("forbidden", (await Promise.all(named)).join(""));
  });
  await context.reply(preview);
}
