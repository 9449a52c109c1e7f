import type { ViewOutput } from "@slack/bolt";
import type { InputBlock, View } from "@slack/web-api";
import { plainText, section } from "../../../blocks/layout.ts";
import { bold, lines, md, type Text } from "../../../blocks/text.ts";
import { firstLine } from "../../model/text/words.ts";
import { EditConflict, editMetadata } from "../../model/edits.ts";
import { Refusal } from "../../model/errors.ts";
import { fitsAcknowledgement } from "./acknowledgement.ts";
import { unpackMetadata } from "./conversation.ts";

export const WORKING = "⏳ Working on it…";

const NOTICE = "signalbox-notice";
/** A notice replaces the form's title, so the original is kept in the top notice's block id, after this prefix. */
const TOP = `${NOTICE} top `;
/** With more inputs a form scrolls on a phone. Slack leaves it where it was, and only its title is sure to be in view. */
const INPUTS_IN_VIEW = 2;

interface Notice {
  title: string;
  text: Text;
  /** Shown below the inputs with these block ids. */
  fields?: Record<string, string>;
  /** Takes the place of the form's own. */
  metadata?: object;
}

const isNotice = ({ block_id }: View["blocks"][number]): boolean => block_id?.startsWith(NOTICE) ?? false;

export const hasNotice = (form: ViewOutput): boolean => form.blocks.some(isNotice);

export function titleOf({ blocks, title }: ViewOutput): string {
  return blocks.find(({ block_id }) => block_id?.startsWith(TOP))?.block_id!.slice(TOP.length) ?? title.text;
}

function inputLabels(form: ViewOutput): Map<string, string> {
  return new Map(
    form.blocks.flatMap((block) =>
      block.type === "input" ? [[block.block_id!, (block as InputBlock).label.text]] : [],
    ),
  );
}

/** An error's problems by block id, if the form has an input for each. */
export function problemsIn(form: ViewOutput, error: unknown): [id: string, problem: string][] | undefined {
  const labels = inputLabels(form);
  const fields = Object.entries(error instanceof Refusal ? error.fields : {});
  return fields.length > 0 && fields.every(([id]) => labels.has(id)) ? fields : undefined;
}

export const whileWorking = (form: ViewOutput): View => withNotice(form, { title: WORKING, text: WORKING });

/** The form again, with what went wrong. `explained` is for an error that is about none of its inputs. */
export function withError(form: ViewOutput, error: unknown, explained: () => Text): View {
  const problems = problemsIn(form, error);
  if (!problems) return withNotice(form, { title: "⚠️ That did not work", text: explained() });
  const labels = inputLabels(form);
  const own = editMetadata.loose().safeParse(unpackMetadata(form.private_metadata).metadata).data;
  return withNotice(form, {
    title: error instanceof EditConflict ? "⚠️ Not saved yet" : `⚠️ Check ${labels.get(problems[0]![0])}`,
    text: lines(problems.map(([id, problem]) => md`⚠️ ${bold(labels.get(id)!)}: ${firstLine(problem, 300)}`)),
    fields: Object.fromEntries(problems),
    ...(error instanceof EditConflict && { metadata: { ...own, seen: { ...own?.seen, ...error.seen } } }),
  });
}

/** The same form with a notice. Its block ids are unchanged, so Slack keeps what was entered. */
function withNotice(form: ViewOutput, { title, text, fields = {}, metadata }: Notice): View {
  const own = form.blocks.filter((block) => !isNotice(block));
  const marked = own.flatMap((block) => {
    const problem = Object.hasOwn(fields, block.block_id ?? "") && fields[block.block_id!];
    return problem
      ? [block, { ...section(md`⚠️ ${problem}`), block_id: `${NOTICE} at ${block.block_id}` }]
      : block;
  });
  const last =
    inputLabels(form).size > INPUTS_IN_VIEW ? [{ ...section(text), block_id: `${NOTICE} end` }] : [];
  const below = [...marked, ...last];
  const view: View = {
    type: "modal",
    title: plainText(title, 24),
    callback_id: form.callback_id,
    private_metadata: metadata ? JSON.stringify(metadata) : unpackMetadata(form.private_metadata).own,
    notify_on_close: form.notify_on_close,
    ...(form.submit && { submit: form.submit }),
    ...(form.close && { close: form.close }),
    // A modal holds 100 blocks.
    blocks: [{ ...section(text), block_id: TOP + titleOf(form) }, ...(below.length < 100 ? below : own)],
  };
  // A form too large for an acknowledgement follows a placeholder view, which makes Slack forget the entries.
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
