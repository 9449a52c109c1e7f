// Judges by what the driver asked for and by what the tasks wrote to a file. It reads nothing that Signalbox stores.
import { groupedBy } from "../../src/model/group-by.ts";
import type { Verdict } from "./installation.ts";
import { type Break, BREAKS, childOf, type Kind, PROJECTS, TASKS } from "./projects.ts";

export interface Deploy extends Verdict {
  project: string;
  edition: number;
  broken?: Break | undefined;
  began: number;
  ended: number;
}

export interface Trigger {
  project: string;
  key: string;
  at: number;
}

export interface Evidence {
  deploys: Deploy[];
  triggers: Trigger[];
  /** The minutes at which every project's schedule was in force. */
  slots: number[];
  /** A line for each task: its pipeline, run, name and key, and then each edition that it saw. */
  ledger: string;
}

interface Line {
  pipeline: string;
  run: string;
  task: string;
  key: string;
  editions: number[];
}

interface Owed {
  project: string;
  kind: Kind;
  key: string;
  /** It cannot have started before this. */
  at: number;
}

function linesOf(ledger: string): Line[] {
  return ledger
    .split("\n")
    .slice(0, -1)
    .map((line) => {
      const [pipeline = "", run = "", task = "", key = "", ...editions] = line.split(" ");
      const isSlot = pipeline.endsWith("-minute");
      return {
        pipeline,
        run,
        task,
        key: isSlot ? String(Date.parse(key)) : key,
        editions: editions.map(Number),
      };
    });
}

function runsOwed({ triggers, slots }: Evidence): Owed[] {
  return [
    ...triggers.flatMap((trigger): Owed[] => [
      { ...trigger, kind: "load" },
      { ...trigger, kind: "follow", project: childOf(trigger.project) },
    ]),
    ...slots.flatMap((at) =>
      PROJECTS.map((project): Owed => ({ project, kind: "minute", key: String(at), at })),
    ),
  ];
}

const nameOf = ({ project, kind, key }: Owed): string => `${project}-${kind} ${key}`;
const runsIn = (ledger: string): Map<string, Line[]> =>
  groupedBy(linesOf(ledger), ({ pipeline, key }) => `${pipeline} ${key}`);

/** The runs that are owed, and have a task that has not run. */
export function unfinished(evidence: Evidence): string[] {
  const runs = runsIn(evidence.ledger);
  return runsOwed(evidence)
    .filter((owed) =>
      TASKS[owed.kind].some((name) => !runs.get(nameOf(owed))?.some(({ task }) => task === name)),
    )
    .map(nameOf);
}

function wrongVerdict(deploy: Deploy, all: Deploy[]): string[] {
  const { project, edition, broken, error, began, ended } = deploy;
  const lostRace = all.some(
    (other) =>
      other.project === project &&
      other.began < ended &&
      other.ended > began &&
      other.release !== undefined &&
      error?.includes(`release ${other.release}`),
  );
  const isRight = lostRace || (broken ? BREAKS[broken].test(error ?? "") : error === undefined);
  return isRight ? [] : [`wrong verdict: edition ${edition} (${broken ?? "sound"}): ${error ?? "accepted"}`];
}

export function findings(evidence: Evidence): string[] {
  const { deploys, ledger } = evidence;
  const runs = runsIn(ledger);
  const owed = new Map(runsOwed(evidence).map((run) => [nameOf(run), run]));
  const found = unfinished(evidence).map((name) => `lost: ${name}`);
  for (const [name, lines] of runs) {
    const tasks = new Set(lines.map(({ task }) => task));
    if (tasks.size < lines.length || new Set(lines.map(({ run }) => run)).size > 1)
      found.push(`doubled: ${name}`);
    const editions = [...new Set(lines.flatMap((line) => line.editions))];
    if (editions.length !== 1 || lines.some((line) => line.editions.length !== 5))
      found.push(`mixed: ${name} saw ${lines.map((line) => line.editions.join()).join(" and ")}`);
    const own = deploys.filter(({ project }) => name.startsWith(`${project}-`));
    const release = own.find(({ edition }) => edition === editions[0])?.release;
    const at = owed.get(name)?.at;
    if (release === undefined) found.push(`never deployed: ${name} ran edition ${editions[0]}`);
    else if (at !== undefined && own.some((later) => later.ended < at && (later.release ?? 0) > release))
      found.push(`outdated: ${name} ran release ${release}`);
    if (at === undefined && !name.includes("-minute ")) found.push(`never asked for: ${name}`);
  }
  return [...found, ...deploys.flatMap((deploy) => wrongVerdict(deploy, deploys))];
}

export function countsOf({ ledger }: Evidence): { runs: number; tasks: number; releasesRun: number } {
  const lines = linesOf(ledger);
  const releasesRun = new Set(lines.map(({ editions }) => editions[0])).size;
  return { runs: runsIn(ledger).size, tasks: lines.length, releasesRun };
}
