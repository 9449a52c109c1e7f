import type { Message } from "../../src/model/message.ts";
import type { RenameQuestion } from "../../src/model/renames.ts";
import { plural } from "../../src/model/text/words.ts";
import { actions, type Blocks, button, message, sections } from "../layout.ts";
import { actorMention, bold, md, type Mrkdwn } from "../text.ts";

function headlineOf({ pipeline, former, pastSlots, answer, answeredBy }: RenameQuestion): Mrkdwn {
  const who = actorMention(answeredBy);
  if (answer === "renamed")
    return md`✅ ${bold(former)} is now ${bold(pipeline)}, with its history, says ${who}.`;
  if (answer === "new")
    return md`✅ ${bold(pipeline)} is a new pipeline, says ${who}, so it runs its ${plural(pastSlots, "past slot")}.`;
  if (answer === "withdrawn") return md`${bold(pipeline)} is gone, so there is nothing to answer.`;
  return md`❓ Is ${bold(pipeline)} the pipeline ${bold(former)}, renamed?`;
}

export function questionBlocks(question: RenameQuestion): Blocks {
  const { id, pipeline, former, answer } = question;
  if (answer) return sections([headlineOf(question)]);
  const slots = plural(question.pastSlots, "past slot");
  return [
    sections([
      headlineOf(question),
      `One came as the other was removed. As a new pipeline, it would run ${slots}, which may repeat work that is done. Those wait for an owner's answer, and later slots run as usual.`,
    ]),
    actions(
      button("Yes, keep its history", "rename.answer", { id, answer: "renamed" }, { style: "primary" }),
      button(
        `No, run ${slots}`,
        "rename.answer",
        { id, answer: "new" },
        {
          confirm: `${pipeline} will run ${slots}, whatever ${former} has done.`,
        },
      ),
    ),
  ];
}

export function questionMessage(question: RenameQuestion): Message {
  return message(headlineOf(question), questionBlocks(question));
}
