import { z } from "zod";
import { message } from "../../blocks/layout.ts";
import { bold, md, mention } from "../../blocks/text.ts";
import { changeOf } from "../../src/alerts/incidents/rights.ts";
import { Refusal } from "../../src/model/errors.ts";
import { targetsText } from "../../src/model/hold.ts";
import type { Message } from "../../src/model/message.ts";
import { isAllowed } from "../../src/model/permissions.ts";
import { failedRunsOf } from "../../src/operations/alerts/incidents.ts";
import { liftHold } from "../../src/operations/alerts/outside-alerts.ts";
import { getRuns } from "../../src/operations/runs/runs.ts";
import { draftOf, previewAsMessage, subjectOf } from "../runs/rerun.ts";
import { showPrivately } from "../toolkit/answers.ts";
import type { ActionContext, Feature } from "../toolkit/feature.ts";

const target = z.object({ id: z.int() });

/** An outage's failures belong to several teams, so each person is shown those that they may rerun. */
async function previewRecovery(context: ActionContext): Promise<Message> {
  const { services, actor } = context;
  const catalog = await context.readCatalog();
  const runs = await getRuns(services, actor, await failedRunsOf(services, actor, context.parsed(target).id));
  if (runs.length === 0) throw new Refusal("conflict", "None of this incident's runs is failed now.");
  const own = runs.filter((run) =>
    isAllowed(services.project.settings, actor, changeOf(catalog, run.pipeline)),
  );
  // With none of their own, the rerun's refusal says who can help.
  return previewAsMessage(
    context,
    draftOf(context, subjectOf(own.length > 0 ? own : runs), { downstream: true }),
  );
}

async function lift(context: ActionContext): Promise<void> {
  const { name, alert } = await liftHold(context.services, context.actor, context.parsed(target).id);
  const what = md`lifted the hold of ${bold(name)} on ${targetsText(alert!.holds)}`;
  await context.announce(message(md`▶️ ${mention(context.userId)} ${what}.`));
}

export const outsideAlertActions: Feature["actions"] = {
  "incident.recover": (context) => showPrivately(context, "Rerun", () => previewRecovery(context)),
  "incident.lift": lift,
};
