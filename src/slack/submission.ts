import type { ViewOutput, ViewResponseAction } from "@slack/bolt";
import type { InputBlock, View } from "@slack/web-api";
import { modal } from "../../blocks/forms.ts";
import { section } from "../../blocks/layout.ts";
import { bold, clip, lines, md, type Text } from "../../blocks/text.ts";
import { Refusal } from "../model/errors.ts";
import { settlesWithin } from "../model/within.ts";
import type { Services } from "../services.ts";
import type { Conversation } from "./conversation.ts";
import { explain } from "./refusals.ts";
import { unpackMetadata } from "./view-metadata.ts";

/** Of Slack's three seconds. Errors can go beside their fields only in the acknowledgement. */
const PATIENCE = 2200;
const NOTICE = "signalbox-notice";

/** Acknowledges a submitted form with its outcome or, if that is slow, with a notice that the outcome replaces. */
export async function answerSubmission(
  services: Services,
  conversation: Conversation,
  form: ViewOutput,
  work: Promise<View | void>,
  ack: (response?: ViewResponseAction) => Promise<void>,
): Promise<void> {
  const update = async (view: View): Promise<void> =>
    ack({ response_action: "update", view: await conversation.prepare(view) });
  const quick = await settlesWithin(work, PATIENCE);
  if (!quick) await update(withNotice(form, "⏳ Working on it…"));

  let next: View | void;
  try {
    next = await work;
  } catch (error) {
    const labels = inputLabels(form);
    const fields = Object.entries(error instanceof Refusal ? error.fields : {});
    const placed = fields.length > 0 && fields.every(([id]) => labels.has(id));
    if (quick && placed) {
      const errors = Object.fromEntries(fields.map(([id, problem]) => [id, clip(problem, 500)]));
      return ack({ response_action: "errors", errors });
    }
    const problems = fields.map(([id, problem]) => md`⚠️ ${bold(labels.get(id) ?? id)}: ${problem}`);
    next = withNotice(form, placed ? lines(problems) : explain(services, error));
  }
  if (quick) return next ? update(next) : ack();
  await conversation.updateModal(
    form.id,
    next ?? modal({ title: form.title.text, blocks: [section("✅ Done.")] }),
  );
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
  return {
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
}
