export interface Ordering {
  /** Parents first, and otherwise in the order given. */
  order: string[];
  /** Each begins and ends with the same name, and reads "needs". */
  cycles: string[][];
}

/** Parents that are not keys are ignored. It does not recurse, since a chain may be 20,000 long. */
export function orderByParents(parents: ReadonlyMap<string, readonly string[]>): Ordering {
  const ordering: Ordering = { order: [], cycles: [] };
  const seen = new Map<string, "open" | "in a cycle" | "done">();
  for (const root of parents.keys()) {
    if (seen.has(root)) continue;
    seen.set(root, "open");
    const trail = [{ name: root, next: 0 }];
    for (let top = trail.at(-1); top; top = trail.at(-1)) {
      const parent = parents.get(top.name)?.[top.next++];
      if (parent === undefined) {
        seen.set(top.name, "done");
        ordering.order.push(top.name);
        trail.pop();
      } else if (!seen.has(parent) && parents.has(parent)) {
        seen.set(parent, "open");
        trail.push({ name: parent, next: 0 });
      } else if (seen.get(parent) === "open") {
        const cycle = trail.slice(trail.findLastIndex(({ name }) => name === parent)).map(({ name }) => name);
        for (const name of cycle) seen.set(name, "in a cycle");
        ordering.cycles.push([...cycle, parent]);
      }
    }
  }
  return ordering;
}

export function cycleProblem(members: "tasks" | "pipelines", cycle: string[]): string {
  const shown = cycle.length > 12 ? [...cycle.slice(0, 8), "…", ...cycle.slice(-3)] : cycle;
  return `These ${members} form a cycle, each waiting for the next: ${shown.join(" → ")}.`;
}
