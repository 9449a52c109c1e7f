import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { ViewOutput, ViewResponseAction } from "@slack/bolt";
import type { InputBlock, View } from "@slack/web-api";
import { modal } from "../../blocks/forms.ts";
import { section } from "../../blocks/layout.ts";
import { bold, lines, md, type Text } from "../../blocks/text.ts";
import { Refusal } from "../model/errors.ts";
import { settlesWithin } from "../model/within.ts";
import type { Services } from "../services.ts";
import { fieldErrors, fitsAcknowledgement } from "./acknowledgement.ts";
import { slackClient } from "./client.ts";
import type { Conversation } from "./conversation.ts";
import { failureOf } from "./failures.ts";
import { explain } from "./refusals.ts";
import { unpackMetadata } from "./view-metadata.ts";

/** Of Slack's three seconds. Errors can go beside their fields only in the acknowledgement. */
const PATIENCE = 2200;
const NOTICE = "signalbox-notice";
const WORKING = "⏳ Working on it…";
const WAITS_FOR_ACKNOWLEDGEMENT = [50, 200, 500, 1000];

/** Acknowledges a submitted form with its outcome or, if that is slow, with a notice that the outcome replaces. */
export async function answerSubmission(
  services: Services,
  conversation: Conversation,
  form: ViewOutput,
  work: Promise<View | void>,
  ack: (response?: ViewResponseAction) => Promise<void>,
): Promise<void> {
  /** False if the view is too large for an acknowledgement, and a small one stands in for it. */
  const update = async (view: View): Promise<boolean> => {
    const ready = await conversation.prepare(view);
    const fits = fitsAcknowledgement(ready);
    if (fits) await ack({ response_action: "update", view: ready });
    else await standIn(services, form, ack);
    return fits;
  };
  const quick = await settlesWithin(work, PATIENCE);
  if (!quick) await update(withNotice(form, WORKING));

  let next: View | void;
  try {
    next = await work;
  } catch (error) {
    const labels = inputLabels(form);
    const fields = Object.entries(error instanceof Refusal ? error.fields : {});
    const placed = fields.length > 0 && fields.every(([id]) => labels.has(id));
    if (quick && placed) return ack({ response_action: "errors", errors: fieldErrors(fields) });
    const problems = fields.map(([id, problem]) => md`⚠️ ${bold(labels.get(id) ?? id)}: ${problem}`);
    next = withNotice(form, placed ? lines(problems) : explain(services, error));
  }
  if (quick && !next) return ack();
  if (quick && next && (await update(next))) return;
  await conversation.updateModal(
    form.id,
    next ?? modal({ title: form.title.text, blocks: [section("✅ Done.")] }),
  );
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
  const view = { ...modal({ title: form.title.text, blocks: [section(WORKING)] }), external_id };
  await ack({ response_action: "update", view });
  const client = await slackClient(services);
  for (const wait of WAITS_FOR_ACKNOWLEDGEMENT) {
    await sleep(wait);
    const failure = await client.views.update({ external_id, view }).then(() => undefined, failureOf);
    if (failure?.reason !== "not_found") return;
  }
}

function inputLabels(form: ViewOutput): Map<string, string> {
  return new Map(
    form.blocks.flatMap((block) =>
      block.type === "input" ? [[block.block_id!, (block as InputBlock).label.text]] : [],
    ),
  );
}

/** The same form under a notice. Its block ids are unchanged, so Slack keeps what was entered. */
function withNotice(form: ViewOutput, notice: Text): View {
  const view: View = {
    type: "modal",
    title: form.title,
    callback_id: form.callback_id,
    private_metadata: unpackMetadata(form.private_metadata).own,
    ...(form.submit && { submit: form.submit }),
    ...(form.close && { close: form.close }),
    blocks: [
      { ...section(notice), block_id: NOTICE },
      ...form.blocks.filter((block) => block.block_id !== NOTICE),
    ],
  };
  // A stand-in comes before a form this large, and Slack forgets the entries with it.
  return fitsAcknowledgement([view, form.private_metadata])
    ? view
    : { ...view, blocks: view.blocks.map((block) => refilled(block, form)) };
}

/** An input that starts with what was entered in it: `selected_date` becomes `initial_date`, and so on. */
function refilled(block: View["blocks"][number], form: ViewOutput): View["blocks"][number] {
  if (block.type !== "input") return block;
  const { element, block_id } = block as InputBlock;
  const entered = Object.entries(form.state.values[block_id!]?.[element.action_id!] ?? {})
    .filter(([name]) => /^(value$|selected_)/.test(name))
    .map(([name, value]: [string, unknown]) => [
      `initial_${name.replace("selected_", "")}`,
      (Array.isArray(value) && value.length === 0) || value === null ? undefined : value,
    ]);
  return { ...block, element: { ...element, ...Object.fromEntries(entered) } } as InputBlock;
}
