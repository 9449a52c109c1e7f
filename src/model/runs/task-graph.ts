import type { Pipeline, TaskDefinition } from "../pipeline.ts";

/** A definition indexed so that no transition has to walk all its tasks. */
export interface Graph {
  pipeline: Pipeline;
  tasks: Map<string, TaskDefinition>;
  dependants: Map<string, string[]>;
  hasSla: boolean;
}

const graphs = new WeakMap<Pipeline, Graph>();

export function graphOf(pipeline: Pipeline): Graph {
  const known = graphs.get(pipeline);
  if (known) return known;
  const graph: Graph = {
    pipeline,
    tasks: new Map(),
    dependants: new Map(),
    hasSla: pipeline.sla !== undefined,
  };
  for (const task of pipeline.tasks) {
    graph.tasks.set(task.name, task);
    graph.dependants.set(task.name, []);
    for (const need of new Set(task.needs)) graph.dependants.get(need)?.push(task.name);
    graph.hasSla ||= task.sla !== undefined;
  }
  graphs.set(pipeline, graph);
  return graph;
}

/** The tasks that pass the test, and every task below them. */
export function withDescendants(pipeline: Pipeline, test: (name: string) => boolean): Set<string> {
  const found = new Set<string>();
  for (const { name, needs } of pipeline.tasks) {
    if (test(name) || needs.some((need) => found.has(need))) found.add(name);
  }
  return found;
}
