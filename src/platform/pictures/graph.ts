import { escapeXml, FONT } from "./svg.ts";

export type Tone = "good" | "bad" | "held" | "busy" | "idle";

export interface GraphNode {
  id: string;
  label: string;
  /** A second line. It names the state, so that colour is never the only sign. */
  note: string;
  tone: Tone;
  /** The one that was asked about. */
  focus?: boolean;
}

export interface GraphPicture {
  nodes: GraphNode[];
  edges: { from: string; to: string; label?: string | undefined }[];
}

const COLOURS: Record<Tone, { fill: string; line: string }> = {
  good: { fill: "#e6f6ec", line: "#1a7f4b" },
  bad: { fill: "#fdeaea", line: "#c62828" },
  held: { fill: "#fff4e0", line: "#9a5b00" },
  busy: { fill: "#e7f0fd", line: "#1f63c6" },
  idle: { fill: "#f4f5f7", line: "#6b7280" },
};
const INK = "#1d1c1d";
const HEIGHT = 52;
const LONGEST_LABEL = 36;
const LONGEST_SIDE = 2000;

function shorten(text: string): string {
  const characters = Array.from(text);
  return characters.length > LONGEST_LABEL ? `${characters.slice(0, LONGEST_LABEL - 1).join("")}…` : text;
}

/** Estimated from the font's average letter, since the layout comes before any rendering. */
function widthOf({ label, note }: GraphNode): number {
  return Math.max(shorten(label).length * 9, shorten(note).length * 7) + 28;
}

/** Lays the graph out in whichever direction suits a phone better. Keep it to a few dozen nodes. */
export async function graphSvg({ nodes, edges }: GraphPicture): Promise<string> {
  const { default: dagre } = await import("@dagrejs/dagre");
  const ids = new Map(nodes.map((node, index) => [node.id, `n${index}`]));
  const links = edges.filter(({ from, to }) => ids.has(from) && ids.has(to));
  const layouts = (["TB", "LR"] as const).map((rankdir) => {
    const graph = new dagre.graphlib.Graph();
    graph.setGraph({ rankdir, nodesep: 18, ranksep: 40, marginx: 20, marginy: 20 });
    for (const node of nodes) graph.setNode(ids.get(node.id)!, { width: widthOf(node), height: HEIGHT });
    for (const { from, to, label } of links) {
      graph.setEdge(ids.get(from)!, ids.get(to)!, label ? { width: label.length * 6.5, height: 14 } : {});
    }
    dagre.layout(graph);
    const { width = 0, height = 0 } = graph.graph();
    return { graph, width, height };
  });
  const { graph, width, height } = layouts.sort(
    (a, b) => Math.max(a.width, a.height) - Math.max(b.width, b.height),
  )[0]!;
  const scale = Math.min(1, LONGEST_SIDE / Math.max(width, height));
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${Math.ceil(width * scale)}" height="${Math.ceil(height * scale)}" viewBox="0 0 ${width} ${height}" font-family="${FONT}" text-anchor="middle">`,
    `<marker id="tip" viewBox="0 0 10 10" refX="9" refY="5" markerWidth="6" markerHeight="6" orient="auto"><path d="M0 0L10 5L0 10z" fill="${COLOURS.idle.line}"/></marker>`,
    ...links.map(({ from, to, label }) => arrow(graph.edge(ids.get(from)!, ids.get(to)!), label)),
    ...nodes.map((node) => box(node, graph.node(ids.get(node.id)!))),
    "</svg>",
  ].join("\n");
}

interface Point {
  x: number;
  y: number;
}

/** A curve through the middles of the layout's segments. */
function arrow({ points, x, y }: Point & { points: Point[] }, label: string | undefined): string {
  const bends = points.slice(1, -1).map((point, index, inner) => {
    const next = points[index + 2]!;
    const end = index === inner.length - 1 ? next : { x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 };
    return `Q${point.x} ${point.y} ${end.x} ${end.y}`;
  });
  const path = `<path d="M${points[0]!.x} ${points[0]!.y}${bends.join("")}" fill="none" stroke="${COLOURS.idle.line}" stroke-width="1.4" marker-end="url(#tip)"/>`;
  if (!label) return path;
  return `${path}<text x="${x}" y="${y + 4}" font-size="11" fill="${INK}" stroke="white" stroke-width="4" paint-order="stroke">${escapeXml(label)}</text>`;
}

function box(node: GraphNode, { x, y }: Point): string {
  const { fill, line } = COLOURS[node.tone];
  const width = widthOf(node);
  return (
    `<rect x="${x - width / 2}" y="${y - HEIGHT / 2}" width="${width}" height="${HEIGHT}" rx="8" fill="${fill}" stroke="${line}" stroke-width="${node.focus ? 3.5 : 1.2}"/>` +
    `<text x="${x}" y="${y - 3}" font-size="14" font-weight="bold" fill="${INK}">${escapeXml(shorten(node.label))}</text>` +
    `<text x="${x}" y="${y + 15}" font-size="12" fill="${line}">${escapeXml(shorten(node.note))}</text>`
  );
}
