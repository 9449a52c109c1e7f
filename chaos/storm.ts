import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { SECOND } from "../src/model/clock.ts";
import { check, violationsOf } from "./check.ts";
import { everythingIsTold } from "./checks/outside.ts";
import type { Cluster } from "./cluster.ts";
import { gatherEvidence, grouped, type StoredRun } from "./evidence.ts";
import { type FaultName, Saboteur, WEIGHTS } from "./faults.ts";
import { Load } from "./load.ts";
import { Random } from "./random.ts";

export interface Storm {
  seed: number;
  /** At least this many of each. Faults go on for as long as the load does. */
  tasks: number;
  faults: number;
  /** Milliseconds between faults, on average. */
  gap: number;
  weights?: Partial<Record<FaultName, number>>;
}

const MOST_OPEN_RUNS = 800;
const MOST_UNANSWERED = 300;
/** Tasks a second at which the plain mix keeps its pools and its rate busy. */
const MIX_SATURATES_AT = 120;
/** Longer than any wait that a fault can leave behind, such as a silent connection's or a retry's. */
const STUCK_AFTER = 45 * SECOND;

async function openRuns({ sql }: Cluster, cutoff: Date): Promise<number> {
  const text = "select count(*) from runs where finished_at is null and (slot is null or slot <= $1)";
  return (await sql.query<{ count: number }>(text, [cutoff]))[0]!.count;
}

/** Waits until `left` reaches nothing, or has stopped falling. */
async function runDown(left: () => Promise<number>): Promise<void> {
  let [least, since] = [Infinity, performance.now()];
  while (least > 0 && performance.now() - since < STUCK_AFTER) {
    await sleep(500);
    const now = await left();
    if (now < least) [least, since] = [now, performance.now()];
  }
}

/** Spreads the load over the faults' time, and holds back while the cluster is behind. */
async function feed(cluster: Cluster, load: Load, storm: Storm): Promise<void> {
  const began = performance.now();
  const perSecond = (storm.tasks * SECOND) / (storm.faults * storm.gap);
  const bulk = Math.max(1, Math.round(perSecond / MIX_SATURATES_AT));
  let [slowAt, movedAt, wereOpen] = [0, began, 0];
  while (load.tasks < storm.tasks && performance.now() - movedAt < STUCK_AFTER) {
    const now = performance.now();
    const open = await openRuns(cluster, new Date()).catch(() => 0);
    const due = Math.min(storm.tasks, (perSecond * (now - began)) / SECOND);
    let room = Math.min(MOST_OPEN_RUNS - open, MOST_UNANSWERED) - load.unanswered;
    // A backlog that is being worked off is slow, not stuck.
    if (room > 0 || open < wereOpen) movedAt = now;
    wereOpen = open;
    // Whenever a worker is struck, it should have a long attempt in hand.
    if (room > 0 && now > slowAt) {
      load.trigger("slow");
      slowAt = now + 500;
    }
    for (; room > 0 && load.tasks < due; room -= bulk) load.more(bulk);
    await sleep(200);
  }
  if (load.tasks < storm.tasks)
    load.problems.push(`The cluster stopped taking work after ${load.tasks} tasks.`);
}

/** Runs the load under faults, lets the cluster come to rest, and returns the number of violations. */
export async function runStorm(cluster: Cluster, storm: Storm, onCalm?: () => void): Promise<number> {
  const began = performance.now();
  const load = new Load(cluster, new Random(storm.seed, "load"));
  const saboteur = new Saboteur(cluster, new Random(storm.seed, "targets"));
  const timing = new Random(storm.seed, "faults");
  const names = timing.deal({ ...WEIGHTS, ...storm.weights });
  const feeding = { over: false };
  const fed = feed(cluster, load, storm).finally(() => (feeding.over = true));
  const striking: Promise<unknown>[] = [];
  while (!feeding.over || saboteur.done.length < storm.faults) {
    await sleep(timing.between(0.2, 1.8) * storm.gap);
    striking.push(saboteur.strike(names.next().value));
    if (striking.length % 25 === 0)
      console.log(`${saboteur.done.length} faults, ${load.tasks} tasks asked for`);
  }
  const cutoff = new Date();
  onCalm?.();
  await Promise.all([fed, ...striking]);
  await load.answered();
  await runDown(() => openRuns(cluster, cutoff));
  await runDown(async () => {
    const stored = await cluster.sql.query<StoredRun>(
      "select * from runs where state = 'failed' or pipeline like 'late%'",
    );
    const runs = new Map(stored.map((run) => [run.id, run]));
    return (await violationsOf(everythingIsTold({ cluster, runs }))).length;
  });

  const evidence = await gatherEvidence(cluster, load, saboteur.done, cutoff);
  await writeFile(join(cluster.dir, "faults.json"), JSON.stringify(saboteur.done, null, 1));
  const kinds = [...grouped(saboteur.done, ({ name }) => name)].map(
    ([name, list]) => `${name} ${list.length}`,
  );
  console.log(`Faults: ${kinds.sort().join(", ")}`);
  const violations = await check(evidence);
  const seconds = Math.round((performance.now() - began) / SECOND);
  console.log(
    `Seed ${storm.seed}: ${evidence.attempts.size} tasks in ${evidence.executions.length} attempts, ` +
      `${saboteur.done.length} faults, ${seconds} s, ${violations} violations`,
  );
  return violations;
}
