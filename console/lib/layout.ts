import { Graph, layout } from "@dagrejs/dagre";
import { groupedBy } from "../../src/model/group-by.ts";

export interface GraphNode {
  name: string;
  needs: string[];
}

export interface Layout {
  /** Each node's top left corner. */
  places: Map<string, { x: number; y: number }>;
  /** By `edgeKey`: the middle of the free lane in each column that an edge crosses. */
  lanes: Map<string, { x: number; y: number }[]>;
  width: number;
  height: number;
}

export const edgeKey = (need: string, name: string): string => `${need} ${name}`;

type Drawing = Pick<Layout, "places" | "lanes">;

export const NODE = { width: 204, height: 48 };
const GAP = { x: 56, y: 16 };

/** Dagre untangles best, but is too slow past this many nodes and edges together. */
const MOST_FOR_DAGRE = 700;

function byDagre(nodes: GraphNode[], { places, lanes }: Drawing): void {
  const graph = new Graph().setGraph({ rankdir: "LR", ranksep: GAP.x, nodesep: GAP.y, edgesep: 8 });
  for (const [index] of nodes.entries()) graph.setNode(String(index), { ...NODE });
  const ids = new Map(nodes.map(({ name }, index) => [name, String(index)]));
  for (const { name, needs } of nodes)
    for (const need of needs) graph.setEdge(ids.get(need)!, ids.get(name)!, {});
  layout(graph);
  for (const [name, id] of ids) {
    const { x, y } = graph.node(id) as { x: number; y: number };
    places.set(name, { x: x - NODE.width / 2, y: y - NODE.height / 2 });
  }
  for (const { name, needs } of nodes) {
    for (const need of needs) {
      const { points } = graph.edge(ids.get(need)!, ids.get(name)!) as { points: { x: number; y: number }[] };
      // Its points alternate between the columns and the gaps between them.
      lanes.set(
        edgeKey(need, name),
        points.slice(1, -1).filter((_, index) => index % 2),
      );
    }
  }
}

/** A column for each depth, with nodes near their parents. A very tall column is folded into several. */
function inColumns(nodes: GraphNode[], { places }: Drawing): void {
  const children = groupedBy(
    nodes.flatMap((node) => node.needs.map((need) => ({ need, node }))),
    ({ need }) => need,
  );
  const unmet = new Map(nodes.map((node) => [node, node.needs.length]));
  const rows = Math.ceil(Math.sqrt(nodes.length) * 1.6);
  let column = nodes.filter(({ needs }) => needs.length === 0);
  for (let left = 0; column.length > 0;) {
    const top = Math.max(0, rows - column.length) / 2;
    const next: GraphNode[] = [];
    for (const [index, { name }] of column.entries()) {
      const [x, y] = [left + Math.floor(index / rows), top + (index % rows)];
      places.set(name, { x: x * (NODE.width + GAP.x), y: y * (NODE.height + GAP.y) });
      for (const { node } of children.get(name) ?? []) {
        unmet.set(node, unmet.get(node)! - 1);
        if (unmet.get(node) === 0) next.push(node);
      }
    }
    left += Math.ceil(column.length / rows);
    column = next;
  }
}

/** Left to right. Nodes with no edge lie in rows beneath the rest. Every need must be one of the nodes. */
export function layOut(nodes: GraphNode[]): Layout {
  const needed = new Set(nodes.flatMap(({ needs }) => needs));
  const isLinked = ({ name, needs }: GraphNode): boolean => needs.length > 0 || needed.has(name);
  const linked = nodes.filter(isLinked);
  const places: Layout["places"] = new Map();
  const lanes: Layout["lanes"] = new Map();
  const size = linked.reduce((sum, { needs }) => sum + 1 + needs.length, 0);
  if (size > 0) (size <= MOST_FOR_DAGRE ? byDagre : inColumns)(linked, { places, lanes });
  const extent = (axis: "x" | "y", length: number): number =>
    [...places.values()].reduce((most, place) => Math.max(most, place[axis] + length), 0);

  const alone = nodes.filter(({ name }) => !places.has(name));
  const step = NODE.width + GAP.x;
  const across = Math.max(Math.round(extent("x", step) / step), Math.ceil(Math.sqrt(alone.length / 2.5)));
  const top = places.size > 0 ? extent("y", NODE.height) + 3 * GAP.y : 0;
  for (const [index, { name }] of alone.entries())
    places.set(name, {
      x: (index % across) * step,
      y: top + Math.floor(index / across) * (NODE.height + GAP.y),
    });
  return { places, lanes, width: extent("x", NODE.width), height: extent("y", NODE.height) };
}
