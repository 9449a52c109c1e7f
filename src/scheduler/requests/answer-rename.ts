import { Refusal } from "../../model/errors.ts";
import { type Actor, actorKey } from "../../model/permissions.ts";
import { RELEASE_NOTICES } from "../../model/release.ts";
import type { RenameQuestion } from "../../model/renames.ts";
import type { Services } from "../../services.ts";
import { Engine, TICK } from "../engine/engine.ts";
import { redefine, renameEntry } from "../planner/release.ts";
import { recordAudit } from "../tables/audit.ts";
import { closeQuestions, loadQuestion } from "../tables/rename-questions.ts";
import { rewindCursors } from "../tables/timetables.ts";

/** `renamed` gives the pipeline the removed one's history, and `new` starts its past slots. The first answer stands. */
export function settleRename(
  services: Services,
  actor: Actor,
  id: number,
  answer: "renamed" | "new",
): Promise<{ question: RenameQuestion; wasFirst: boolean }> {
  return Engine.transact(services.engine, async (batch) => {
    const { tx, snapshot } = batch;
    const asked = (await loadQuestion(tx, id))!;
    if (asked.answer) return { question: asked, wasFirst: false };
    const rename = { from: asked.former, to: asked.pipeline };
    const [question] = await closeQuestions(tx, [rename.to], answer, actorKey(actor));
    const entry = { at: snapshot.now, actor };
    if (answer === "new") {
      await rewindCursors(tx, rename.to);
      await recordAudit(tx, [{ ...entry, action: "start-past-slots", subject: rename.to }]);
    } else if (snapshot.catalog.pastNames.get(rename.from) === null) {
      await redefine(services, batch, [], { renames: [rename] });
      await recordAudit(tx, [renameEntry(entry, rename)]);
    } else {
      const cause = `${rename.from} has since come back, or been given another name`;
      throw new Refusal("conflict", `${cause}, so ${rename.to} cannot have its history.`);
    }
    for (const duty of [TICK, RELEASE_NOTICES]) tx.afterCommit(() => services.queue.wake(duty));
    return { question: question!, wasFirst: true };
  });
}
