import { renameInDeadlines } from "../../alerts/tables/deadlines/rename.ts";
import { renameInIncidents } from "../../alerts/tables/incidents/rename.ts";
import { renameInSubscriptions } from "../../alerts/tables/subscriptions.ts";
import { lockAlerts } from "../../alerts/work.ts";
import { Refusal } from "../../model/errors.ts";
import { type Actor, authorize } from "../../model/permissions.ts";
import type { Rename, RenameQuestion } from "../../model/renames.ts";
import type { Transaction } from "../../platform/storage/database.ts";
import { lockMark, renameInTallies } from "../../reports/tables/tallies/write.ts";
import { settleRename } from "../../scheduler/index.ts";
import { loadQuestion, openQuestions } from "../../scheduler/tables/rename-questions.ts";
import type { Services } from "../../services.ts";

/** The alerts' and the reports' part of a rename. It takes their locks, so that neither writes the old name afterwards. */
export async function followRename(tx: Transaction, rename: Rename): Promise<void> {
  await lockAlerts(tx);
  await lockMark(tx);
  await renameInIncidents(tx, rename);
  await renameInDeadlines(tx, rename);
  await renameInSubscriptions(tx, rename);
  await renameInTallies(tx, rename);
}

export function listRenameQuestions(services: Services, actor: Actor): Promise<RenameQuestion[]> {
  authorize(services.project.settings, actor, { kind: "read" });
  return openQuestions(services.db);
}

export async function answerRename(
  services: Services,
  actor: Actor,
  { id, answer }: { id: number; answer: "renamed" | "new" },
): Promise<{ question: RenameQuestion; wasFirst: boolean }> {
  authorize(services.project.settings, actor, { kind: "read" });
  const question = await loadQuestion(services.db, id);
  if (!question) throw new Refusal("not_found", "There is no such question.");
  const pipeline = (await services.engine.catalog()).pipelines.get(question.pipeline);
  if (question.answer || !pipeline) return { question, wasFirst: false };
  authorize(services.project.settings, actor, { kind: "run", pipeline });
  return settleRename(services, actor, id, answer);
}
