import { conditionHolds, itemsOf } from "../../definitions/templates/flow.ts";
import type { TemplateScope } from "../../definitions/templates/templates.ts";
import { stringifyJson } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import { failedItemsText } from "../../model/runs/items.ts";
import type { Sql } from "../../platform/storage/database.ts";
import type { TurnResult } from "../../scheduler/index.ts";
import { firstFailedItems, itemOutputs, itemTotals, itemValues } from "../../scheduler/tables/tasks/items.ts";
import { failure } from "./reports.ts";
import type { Turn } from "./turn.ts";

async function decide(sql: Sql, turn: Turn, scope: TemplateScope): Promise<TurnResult> {
  const { claim, vault, redactor } = turn;
  if (!conditionHolds(claim.definition, scope)) return { kind: "decided", holds: false };
  if (claim.definition.forEach === undefined) return { kind: "decided", holds: true };
  const listedBy = async (name: string): Promise<string[]> => {
    const rows = await turn.persist(() => itemValues(sql, { runId: claim.run.id, name }));
    return rows.map(({ item, sealed }) => stringifyJson(vault.load(item, sealed, redactor)));
  };
  const { follows } = claim.definition;
  const items = follows
    ? await listedBy(follows)
    : itemsOf(claim.definition, scope).map((item) => stringifyJson(item));
  const earlier = claim.run.generation > 1 ? await listedBy(claim.task.name) : [];
  return {
    kind: "expanded",
    values: items.map((json, index) => (json === earlier[index] ? null : vault.store(json, redactor))),
    earlier: earlier.length,
  };
}

async function gather(sql: Sql, turn: Turn): Promise<TurnResult> {
  const { delivery, vault, redactor } = turn;
  const { failed, heldUp, bytes } = (await itemTotals(sql, delivery))[0]!;
  if (failed === 0 && heldUp > 0) return { kind: "held-up" };
  const fits = bytes <= LIMITS.mapOutputBytes;
  const rows = fits ? await itemOutputs(sql, delivery) : undefined;
  const output = rows && stringifyJson(rows.map((row) => vault.load(row.output, row.sealed, redactor)));
  if (failed > 0) {
    const named = await firstFailedItems(sql, delivery);
    return { ...failure(redactor, failedItemsText(named, failed, turn.claim.task.handle as number)), output };
  }
  if (!fits) {
    const [size, limit] = [bytes, LIMITS.mapOutputBytes].map((count) => Math.ceil(count / 1024 / 1024));
    return failure(
      redactor,
      `Its items' outputs take ${size} MiB together, and the limit is ${limit} MiB. Store the data elsewhere and return where.`,
    );
  }
  return { kind: "succeeded", output };
}

/** A turn that runs no job: it decides a task's `when`, lists a map's items or, once they have ended, gathers them. */
export async function runFlow(sql: Sql, turn: Turn, scope: TemplateScope): Promise<TurnResult> {
  if (turn.stopped === "cancel") return { kind: "stopped" };
  return turn.claim.task.handle === null ? decide(sql, turn, scope) : turn.persist(() => gather(sql, turn));
}
