import { runWhen } from "../../src/model/calendar/labels.ts";
import { count, plural } from "../../src/model/text/words.ts";
import { groupedBy } from "../../src/model/group-by.ts";
import type { Pipeline, TaskDefinition } from "../../src/model/pipeline.ts";
import type { TaskDetail } from "../../src/model/task.ts";
import type { Lineage } from "../../src/operations/pipelines/lineage.ts";
import type { GraphPicture, GraphNode, Tone } from "../../src/platform/pictures/graph.ts";
import { type State, stateWord, tally } from "../run-text.ts";
import { dependencyText } from "../../src/model/schedules/in-words.ts";
import { totalOf } from "../../src/model/runs/items.ts";

/** More boxes than this cannot be read in Slack's preview, and take long to lay out. */
export const MOST_BOXES = 40;
const MOST_ARROWS = 150;

const TONES: Partial<Record<State, Tone>> = {
  succeeded: "good",
  failed: "bad",
  blocked: "held",
  upstream_failed: "held",
  running: "busy",
  retrying: "busy",
};

function toneOf(state: State | undefined): Tone {
  return (state && TONES[state]) ?? "idle";
}

export function lineageGraph({ nodes, edges }: Lineage): GraphPicture {
  const shown = nodes.slice(0, MOST_BOXES);
  const names = new Set(shown.map(({ name }) => name));
  return {
    nodes: shown.map(({ name, latest, side }) => ({
      id: name,
      label: name,
      note: latest
        ? `${stateWord(latest.state)}${latest.stale ? ", stale" : ""} · ${runWhen(latest)}`
        : "no run yet",
      tone: toneOf(latest?.state),
      focus: side === "self",
    })),
    edges: edges
      .filter(({ from, to }) => from !== to && names.has(from) && names.has(to))
      .slice(0, MOST_ARROWS)
      .map(({ from, to, dependency }) => ({ from, to, label: dependencyText(dependency) })),
  };
}

/** A large graph is drawn by stages: the tasks at one depth share a box, and a long middle is folded into one. */
export function taskGraph(pipeline: Pipeline, tasks: TaskDetail[] = []): GraphPicture {
  const known = new Map(tasks.map((task) => [task.name, task]));
  const boxOf = boxesOf(pipeline.tasks);
  const boxes = groupedBy(pipeline.tasks, ({ name }) => boxOf.get(name)!);
  const arrows = new Map<string, { from: string; to: string }>();
  for (const task of pipeline.tasks) {
    const to = boxOf.get(task.name)!;
    for (const from of task.needs.map((need) => boxOf.get(need)!)) {
      if (from !== to) arrows.set(`${from}\n${to}`, { from, to });
    }
  }
  const nodes = [...boxes].map(([id, members]): GraphNode => {
    const first = members[0]!;
    const alone = members.length === 1 ? known.get(first.name) : undefined;
    const found = tally(members.flatMap(({ name }) => known.get(name)?.state ?? []));
    const summary = found.map(
      ([state, many]) => `${members.length > 1 ? `${count(many)} ` : ""}${stateWord(state)}`,
    );
    const kind = `${first.job.type}${first.forEach === undefined ? "" : ", for each item"}`;
    return {
      id,
      label: members.length > 1 ? plural(members.length, "task") : (first.label ?? first.name),
      note:
        (alone && noteOf(alone)) || summary.join(", ") || (members.length > 1 ? `${first.name}, …` : kind),
      tone: alone?.warned ? "held" : toneOf(found[0]?.[0]),
    };
  });
  return { nodes, edges: [...arrows.values()].slice(0, MOST_ARROWS) };
}

/** For a task whose state alone would say too little. */
function noteOf({ items, warned }: TaskDetail): string | undefined {
  if (!items) return warned ? "warning" : undefined;
  const [many, what] = items.failed ? [items.failed, "failed"] : [items.succeeded ?? 0, "done"];
  return `${count(many)} of ${count(totalOf(items))} ${what}`;
}

function boxesOf(tasks: TaskDefinition[]): Map<string, string> {
  if (tasks.length <= MOST_BOXES) return new Map(tasks.map(({ name }) => [name, name]));
  const depths = new Map<string, number>();
  let deepest = 0;
  for (const { name, needs } of tasks) {
    const depth = needs.reduce((most, need) => Math.max(most, depths.get(need)! + 1), 0);
    depths.set(name, depth);
    deepest = Math.max(deepest, depth);
  }
  const isMiddle = (depth: number): boolean => depth >= 5 && depth <= deepest - 5;
  return new Map([...depths].map(([name, depth]) => [name, isMiddle(depth) ? "middle" : `stage ${depth}`]));
}
