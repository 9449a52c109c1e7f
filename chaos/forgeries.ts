import { DAY, MINUTE } from "../src/model/clock.ts";
import { type Guarantee, GUARANTEES } from "./check.ts";
import { closedDates } from "./editions.ts";
import { type Evidence, type Execution, indexed, type StoredRun, type StoredTask } from "./evidence.ts";

/** Alters its own copy of the evidence. */
type Forge = (evidence: Evidence) => unknown;

function all({ executions }: Evidence, pipeline: string, task?: string): Execution[] {
  return executions.filter((one) => one.pipeline === pipeline && one.task.startsWith(task ?? ""));
}

/** The last execution, which no other has replaced. */
function last(evidence: Evidence, pipeline: string, task?: string): Execution {
  return all(evidence, pipeline, task).at(-1)!;
}

function runOf(evidence: Evidence, pipeline: string): StoredRun {
  return evidence.runs.get(last(evidence, pipeline).run)!;
}

function storedOf(evidence: Evidence, pipeline: string, task: string): StoredTask {
  return evidence.tasks.get(`${runOf(evidence, pipeline).id} ${task}`)!;
}

function edit(pipeline: string, task: string, changes: Partial<Execution>): Forge {
  return (evidence) => Object.assign(last(evidence, pipeline, task), changes);
}

function add(
  pipeline: string,
  task: string,
  changes: (copied: Execution, evidence: Evidence) => Partial<Execution>,
): Forge {
  return (evidence) => {
    const copied = last(evidence, pipeline, task);
    evidence.executions.push({ ...copied, id: "forged", ...changes(copied, evidence) });
  };
}

function drop(pipeline: string, task?: string): Forge {
  return (evidence) => {
    const dropped = new Set(all(evidence, pipeline, task));
    evidence.executions = evidence.executions.filter((one) => !dropped.has(one));
  };
}

/** No fault is left to excuse it. */
function unstruck(forge: Forge): Forge {
  return (evidence) => {
    evidence.faults = [];
    forge(evidence);
  };
}

function atOnce(pipeline: string): Forge {
  return (evidence) => {
    for (const one of all(evidence, pipeline)) Object.assign(one, { began: 1, ended: 2 });
  };
}

function leak(place: string): Forge {
  return ({ places, secrets }) => {
    places[Object.keys(places).find((name) => name.includes(place))!] = `… ${secrets.password} …`;
  };
}

const nextAttempt = ({ attempt }: Execution): Partial<Execution> => ({ attempt: attempt + 1 });

/** For each guarantee: what each of its checks says, and a forgery that must make it say so. */
const FORGERIES: Record<Guarantee, [RegExp, Forge][]> = {
  "Every accepted trigger ends exactly once": [
    [/never answered/, ({ load }) => load.problems.push("A call was never answered.")],
    [/is running/, (evidence) => (runOf(evidence, "chain").state = "running")],
    [/not stored/, (evidence) => evidence.runs.delete(runOf(evidence, "chain").id)],
    [/also ran as/, add("chain", "", () => ({ run: -1 }))],
    [/nobody asked/, (evidence) => runOf(evidence, "chain").generation++],
  ],
  "Every due slot ends exactly once": [
    [/ran as 0 runs/, drop("tock")],
    [/ran as 2 runs/, add("left", "", () => ({ run: -1 }))],
    [
      /closed day/,
      add("opening", "", (_, { firstDay }) => ({ slot: `${closedDates(firstDay)[0]}T00:00:00.000Z` })),
    ],
    [/is in generation/, (evidence) => runOf(evidence, "opening").generation++],
  ],
  "A success is the result of the last attempt": [
    [/step9 succeeded, but/, edit("chain", "step9", { threw: undefined })],
    [/each\[3\] succeeded, but/, drop("mapped", "each[3]")],
    [/holds "forged"/, (evidence) => (storedOf(evidence, "chain", "step0").output = "forged")],
  ],
  "Only a struck worker loses attempts": [
    [/never begin twice/, add("fragile", "", nextAttempt)],
    [/was lost, though/, unstruck((evidence) => (runOf(evidence, "fragile").state = "failed"))],
    [/ran twice/, add("chain", "", () => ({}))],
    [/was replaced, though/, add("chain", "", (copied) => ({ ...nextAttempt(copied), began: 0 }))],
  ],
  "No task fails without cause": [
    [
      /no fault of its own/,
      (evidence) =>
        evidence.failures.push({
          runId: runOf(evidence, "exits").id,
          task: "bystander",
          attempt: 1,
          error: "Exit.",
        }),
    ],
  ],
  "A worker that lost its lease writes nothing": [[/saved a checkpoint/, add("slow", "work", nextAttempt)]],
  "No task starts before its parents": [
    [/before step8/, edit("chain", "step9", { began: 0 })],
    [/before each/, edit("mapped", "each", { ended: Infinity })],
    [/outdated result/, edit("chain", "step9", { inputs: { step8: "forged" } })],
  ],
  "No run starts before its parents": [
    [/\(join\) began before/, edit("join", "step0", { began: 0 })],
    [/\(early\) began before/, edit("early", "", { began: 0 })],
    [
      /\(recent\) began before/,
      add("recent", "", ({ slot }) => ({ slot: new Date(Date.parse(slot!) + 9 * MINUTE).toJSON() })),
    ],
    [/read an old left/, (evidence) => runOf(evidence, "left").generation++],
  ],
  "No run starts before its slot": [
    [/its slot/, edit("tick", "", { slot: new Date(Date.now() + DAY).toJSON() })],
  ],
  "Each item gets its own value": [[/not its own/, edit("mapped", "each", { item: "forged" })]],
  "A skipped task never runs": [
    [/against its condition/, add("branching", "taken", () => ({ task: "untaken" }))],
  ],
  "No wait ends early": [
    [/before pause/, edit("waiting", "second", { began: 0 })],
    [/before watch/, edit("waiting", "seen", { began: 0 })],
  ],
  "What was set up is cleaned up": [
    [/never cleaned up/, drop("untidy", "destroy")],
    [/while work was running/, unstruck(edit("tidy", "work", { ended: Infinity }))],
  ],
  "Careless code fails its own task": [
    [/does not name/, (evidence) => (storedOf(evidence, "exits", "misbehave").error = "It failed.")],
  ],
  "Code that will not stop is ended": [
    [/still running/, edit("blocks", "misbehave", { alive: Infinity })],
    [/ran on/, unstruck((evidence) => (last(evidence, "blocks", "misbehave").alive = evidence.restedAt))],
  ],
  "Newer definitions stay": [[/edition 1/, drop("growing", "step1")]],
  "A frozen process blocks nobody": [
    [/for 60 s/, ({ lockHolds }) => lockHolds.push({ began: -MINUTE, ended: 0 })],
  ],
  "No limit is exceeded": [
    [/pool warehouse/, atOnce("pooled")],
    [/pool cluster/, ({ jobs }) => jobs.push(jobs[0]!, jobs[0]!, jobs[0]!)],
    [/concurrency of keyed/, atOnce("keyed")],
    [/concurrency of mapped/, atOnce("mapped")],
    [/maxActiveRuns/, atOnce("serial")],
    [/The rate/, atOnce("rated")],
  ],
  "No remote job starts twice": [[/started 2 remote/, ({ jobs }) => jobs.push(jobs[0]!)]],
  "Trips are stored once": [[/trips/, ({ trips }) => trips[0]!.stored++]],
  "No orphan process lives on": [[/outlived/, ({ orphans }) => orphans.push(0)]],
  "No process ends badly": [[/by itself/, ({ badEnds }) => badEnds.push("A worker ended by itself")]],
  "Every final failure and missed deadline is told": [
    [/doomed.* failed/, (evidence) => (evidence.alerts = [])],
    [/doomed.* failed/, ({ inIncident }) => inIncident.clear()],
    [/its deadline/, (evidence) => (evidence.alerts = [])],
  ],
  "No secret shows anywhere": ["database", "Slack", "Redis", "worker-1.log"].map((place) => [
    new RegExp(place),
    leak(place),
  ]),
};

/** Whether each check fires on a doctored copy of a clean run's evidence. That also shows that the run had such work. */
export function tryForgeries(evidence: Evidence): boolean {
  const { load, places, attempts: _, ...plain } = evidence;
  const { accepted, regions, rerun, problems } = load;
  const forgeries = Object.entries(FORGERIES).flatMap(([guarantee, list]) =>
    list.map(([says, forge]) => ({ guarantee: guarantee as Guarantee, says, forge })),
  );
  const missed = forgeries.filter(({ guarantee, says, forge }) => {
    const copy = structuredClone({ ...plain, load: { accepted, regions, rerun, problems } });
    const forged: Evidence = { ...copy, places: { ...places }, attempts: new Map() };
    forge(forged);
    const found = [...GUARANTEES[guarantee]({ ...forged, ...indexed(forged.executions) })];
    return !found.some((violation) => says.test(violation));
  });
  for (const { guarantee, says } of missed) console.log(`  MISSED  ${guarantee}: ${says}`);
  console.log(`The checker found ${forgeries.length - missed.length} of ${forgeries.length} forgeries.`);
  return missed.length === 0;
}
