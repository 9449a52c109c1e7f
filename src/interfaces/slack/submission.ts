import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { ViewOutput, ViewResponseAction } from "@slack/bolt";
import type { View } from "@slack/web-api";
import { withSuffix } from "../../../blocks/environment.ts";
import { modal } from "../../../blocks/forms.ts";
import { isPicture, message, section } from "../../../blocks/layout.ts";
import { EditConflict } from "../../model/edits.ts";
import { settlesWithin } from "../../platform/within.ts";
import type { Services } from "../../services.ts";
import { fieldErrors, fitsAcknowledgement } from "./acknowledgement.ts";
import { slackClient } from "../../platform/slack/client.ts";
import { explain, FormClosed } from "../../../commands/toolkit/refusals.ts";
import type { Conversation } from "./conversation.ts";
import { failureOf } from "../../platform/slack/failures.ts";
import { hasNotice, problemsIn, titleOf, whileWorking, withError, WORKING } from "./form-notices.ts";

/** How much of Slack's three seconds to wait for the handler. Only the acknowledgement can put errors by fields. */
const PATIENCE = 2200;
const WAITS_FOR_ACKNOWLEDGEMENT = [50, 200, 500, 1000];

/** Acknowledges a submitted form with its outcome or, if that is slow, with a notice that the outcome replaces. */
export async function answerSubmission(
  services: Services,
  conversation: Conversation,
  form: ViewOutput,
  work: Promise<View | void>,
  ack: (response?: ViewResponseAction) => Promise<void>,
): Promise<void> {
  /** False if the view is too large for an acknowledgement or has a picture to come, and a small one stands in for it. */
  const update = async (view: View): Promise<boolean> => {
    const ready = conversation.prepare(view);
    const fits = fitsAcknowledgement(ready) && !view.blocks.some(isPicture);
    if (fits) await ack({ response_action: "update", view: ready });
    else await standIn(services, form, ack);
    return fits;
  };
  const quick = await settlesWithin(work, PATIENCE);
  if (!quick) await update(whileWorking(form));

  let next: View | void;
  try {
    next = await work;
  } catch (error) {
    if (error instanceof FormClosed) {
      if (quick) await ack();
      return conversation.reply(message(error.message));
    }
    // Errors in the acknowledgement can neither record a conflict as seen, nor take an earlier notice away.
    const problems = quick && !(error instanceof EditConflict) && !hasNotice(form) && problemsIn(form, error);
    if (problems)
      return ack({
        response_action: "errors",
        errors: fieldErrors(withSuffix(problems, services.project.settings.slack.suffix)),
      });
    next = withError(form, error, () => explain(services, error));
  }
  if (quick && !next) return ack();
  if (quick && next && (await update(next))) return;
  const outcome = next ?? modal({ title: titleOf(form), blocks: [section("✅ Done.")] });
  await conversation.updateModal(form.id, outcome).catch((error: unknown) => {
    // The person has closed the form meanwhile.
    if (failureOf(error).reason !== "not_found") throw error;
  });
}

/**
 * Acknowledges with a small view, and waits until Slack shows it: an update that overtook the acknowledgement
 * would be overwritten by it. Slack knows the view's external id only from then on.
 */
async function standIn(
  services: Services,
  form: ViewOutput,
  ack: (response: ViewResponseAction) => Promise<void>,
): Promise<void> {
  const external_id = randomUUID();
  const view = { ...modal({ title: titleOf(form), blocks: [section(WORKING)] }), external_id };
  await ack({ response_action: "update", view });
  const client = await slackClient(services);
  for (const wait of WAITS_FOR_ACKNOWLEDGEMENT) {
    await sleep(wait);
    const failure = await client.views.update({ external_id, view }).then(() => undefined, failureOf);
    if (failure?.reason !== "not_found") return;
  }
}
