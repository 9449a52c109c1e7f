import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { MINUTE, SECOND } from "../src/model/clock.ts";
import { check } from "./check.ts";
import { everythingIsTold } from "./checks/outside.ts";
import type { Cluster } from "./cluster.ts";
import { type Evidence, grouped } from "./evidence.ts";
import { type FaultName, Saboteur, WEIGHTS } from "./faults.ts";
import { gatherEvidence, gatherTold } from "./gather.ts";
import { Load } from "./load.ts";
import { watchLock } from "./lock-watch.ts";
import { orphansOf } from "./orphans.ts";
import { Random } from "./random.ts";
import { holdsWithin } from "./until.ts";

export interface Storm {
  seed: number;
  /** At least this many of each. Faults go on for as long as the load does. */
  tasks: number;
  faults: number;
  /** Milliseconds between faults, on average. */
  gap: number;
  /** The kinds of fault, and how often each comes. Default: all. */
  weights?: Partial<Record<FaultName, number>>;
  /** These faults and no others, in place of a mix. `faults` then only paces the load. */
  only?: FaultName[];
}

const MOST_OPEN_RUNS = 800;
const MOST_UNANSWERED = 300;
/** Tasks a second at which the plain mix keeps its pools and its rate busy. */
const MIX_SATURATES_AT = 120;
/** Longer than any wait that a fault can leave behind, such as a silent connection's or a retry's. */
const STUCK_AFTER = 45 * SECOND;
/** On a slow machine, faults can come faster than processes start. They pause once work has stood still this long. */
const RESPITE_AFTER = 20 * SECOND;

/** These take longest to be over, so a run begins with them. */
const SLOW: FaultName[] = ["rolling restart", "Postgres connections silent", "Postgres failed over"];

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

interface Feeding {
  faultsAreOwed(): boolean;
  faultIsOn(): boolean;
  /** When the cluster last took work, or worked some off. */
  movedAt: number;
  over: boolean;
}

/** Spreads the load over the faults' time, and holds back while the cluster is behind. */
async function feed(cluster: Cluster, load: Load, storm: Storm, feeding: Feeding): Promise<void> {
  const began = performance.now();
  const perSecond = (storm.tasks * SECOND) / (storm.faults * storm.gap);
  const bulk = Math.max(1, Math.round(perSecond / MIX_SATURATES_AT));
  let [slowAt, excusedAt, wereOpen] = [0, began, 0];
  load.begin();
  while (
    (load.tasks < storm.tasks || feeding.faultsAreOwed()) &&
    performance.now() - excusedAt < STUCK_AFTER
  ) {
    const now = performance.now();
    const open = await openRuns(cluster, new Date()).catch(() => 0);
    const paced = (perSecond * (now - began)) / SECOND;
    // Faults that come late must still find work in hand.
    const due = Math.min(paced, storm.tasks + Math.max(0, paced - storm.tasks) / 5);
    let room = Math.min(MOST_OPEN_RUNS - open, MOST_UNANSWERED) - load.unanswered;
    // A backlog that is being worked off is slow, not stuck.
    if (room > 0 || open < wereOpen) feeding.movedAt = now;
    if (feeding.movedAt === now || feeding.faultIsOn()) excusedAt = now;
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

/** Runs the load under faults, lets the cluster come to rest, and checks. Each kind of fault comes at least once. */
export async function runStorm(
  cluster: Cluster,
  storm: Storm,
  onCalm?: () => void,
): Promise<ReturnType<typeof check> & { evidence: Evidence }> {
  const began = performance.now();
  const load = new Load(cluster, new Random(storm.seed, "load"));
  const saboteur = new Saboteur(cluster, load, new Random(storm.seed, "targets"));
  const timing = new Random(storm.seed, "faults");
  const weights = (storm.weights ?? WEIGHTS) as typeof WEIGHTS;
  const names = timing.deal(weights);
  const opening = timing
    .shuffled(storm.only ?? (Object.keys(weights) as FaultName[]))
    .sort((a, b) => Number(SLOW.includes(b)) - Number(SLOW.includes(a)));
  let owed = opening.length;
  const tooFew = (): boolean => !storm.only && saboteur.done.length < storm.faults;
  const insist = async (name: FaultName): Promise<void> => {
    if (!(await holdsWithin(3 * MINUTE, () => saboteur.strike(name))))
      load.problems.push(`The fault "${name}" never came about.`);
    owed--;
  };

  const endWatch = watchLock(cluster.sql);
  const feeding: Feeding = {
    faultsAreOwed: () => owed > 0 || tooFew(),
    faultIsOn: () => saboteur.done.some(({ to }) => to === Infinity),
    movedAt: began,
    over: false,
  };
  const fed = feed(cluster, load, storm, feeding).finally(() => (feeding.over = true));
  const striking: Promise<unknown>[] = [];
  const wantsMore = (): boolean => tooFew() || (!storm.only && load.tasks < storm.tasks);
  while (opening.length > 0 || (!feeding.over && wantsMore())) {
    await sleep(timing.between(0.2, 1.8) * storm.gap);
    const first = opening.shift();
    if (!first && performance.now() - Math.min(feeding.movedAt, load.waitingSince) > RESPITE_AFTER) continue;
    striking.push(first ? insist(first) : saboteur.strike(names.next().value));
    if (striking.length % 25 === 0)
      console.log(`${saboteur.done.length} faults, ${load.tasks} tasks asked for`);
  }
  await fed;
  const cutoff = new Date();
  onCalm?.();
  await Promise.all(striking);
  await load.answered();
  console.log(`The faults are over, after ${Math.round((performance.now() - began) / SECOND)} s.`);
  await runDown(() => openRuns(cluster, cutoff));
  await runDown(async () => [...everythingIsTold(await gatherTold(cluster)), ...orphansOf(cluster)].length);

  const seen = { load, faults: saboteur.done, lockHolds: endWatch(), cutoff };
  const evidence = await gatherEvidence(cluster, seen, load.cities);
  await writeFile(join(cluster.dir, "faults.json"), JSON.stringify(saboteur.done, null, 1));
  const kinds = [...grouped(saboteur.done, ({ name }) => name)].map(
    ([name, list]) => `${name} ${list.length}`,
  );
  console.log(`Faults: ${kinds.sort().join(", ")}`);
  const verdict = check(evidence);
  const seconds = Math.round((performance.now() - began) / SECOND);
  console.log(
    `Seed ${storm.seed}: ${evidence.attempts.size} tasks in ${evidence.executions.length} attempts, ` +
      `${saboteur.done.length} faults, ${seconds} s, ${verdict.violations} violations`,
  );
  return { ...verdict, evidence };
}
