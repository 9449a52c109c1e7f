import { runLabel } from "../../model/calendar/labels.ts";
import { pauseKey } from "../rules/limit-keys.ts";
import type { Catalog } from "../../model/catalog.ts";
import { durationText } from "../../model/text/words.ts";
import type { Pause } from "../../model/pause.ts";
import type { Run } from "../../model/run.ts";
import type { Limit } from "../../model/task.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { type Reason, because, firstFew } from "./reason.ts";
import { loadLimits } from "../tables/limits.ts";
import { holdersOf } from "../tables/runs/load.ts";
import { type Hold, holdKey, targetsText } from "../../model/hold.ts";

export function pauseReason({ kind, target, endsAt, reason }: Pause): Reason {
  const subject = kind === "pipeline" || kind === "partition" ? target : `the ${kind} ${target}`;
  const text = `${subject} is paused${endsAt ? "" : " until someone resumes it"}${reason ? `: ${reason}` : ""}`;
  return because("pause", text, { until: endsAt ?? undefined });
}

export function holdReason({ incidentId, name, targets }: Hold): Reason {
  return because(
    "alert",
    `the alert ${name} holds ${targetsText(targets)} until it resolves (incident ${incidentId})`,
    { incidentId },
  );
}

function limitText({ key, capacity, window }: Limit, used: number): string {
  const [kind, name, , ...rest] = key.split(":");
  const keyed = rest.join(":") && ` for "${rest.join(":")}"`;
  if (kind === "runs")
    return `maxActiveRuns is ${capacity}, and ${used} ${used === 1 ? "is" : "are"} running`;
  if (kind === "pool") return `the pool ${name} has ${used} of its ${capacity} places taken`;
  if (kind === "task") return `its concurrency is ${capacity}${keyed}, with ${used} taken`;
  return `its rate allows ${capacity} every ${durationText(window ?? 0)}${keyed}`;
}

/** The limit, pause or hold that something is parked on, and who holds its places. */
export async function limitReason(
  sql: Sql,
  catalog: Catalog,
  run: Run,
  key: string,
  limits: Limit[],
): Promise<Reason> {
  const paused = catalog.pauses.find((pause) => pauseKey(pause.id) === key);
  if (paused) return pauseReason(paused);
  const hold = catalog.holds.find(({ incidentId }) => holdKey(incidentId) === key);
  if (hold) return holdReason(hold);
  const limit = limits.find((one) => one.key === key) ?? { key, capacity: 0 };
  const [use] = await loadLimits(sql, [key]);
  const used = use?.used ?? 0;
  const kept =
    !limit.window && used + (limit.weight ?? 1) <= limit.capacity
      ? "; the rest are kept for a larger task that is ahead"
      : "";
  const causes = await firstFew(await holdersOf(sql, key, run), ({ task, ...holder }) =>
    because("running", `held by ${runLabel(holder)}${task ? `, ${task}` : ""}`, { runId: holder.id, task }),
  );
  return { kind: "limit", text: limitText(limit, used) + kept, until: use?.dueAt ?? undefined, causes };
}
