export type Node = Record<string, unknown> & { type: string };

/** Every typed object in a piece of Block Kit, parents first, with its JSON pointer. */
export function* nodesOf(value: unknown, pointer = ""): Generator<{ node: Node; pointer: string }> {
  if (typeof value !== "object" || value === null) return;
  if ("type" in value) yield { node: value as Node, pointer };
  for (const [key, child] of Object.entries(value)) yield* nodesOf(child, `${pointer}/${key}`);
}
