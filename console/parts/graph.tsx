import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { groupedBy } from "../../src/model/group-by.ts";
import { edgeKey, type GraphNode, layOut, NODE } from "../lib/layout.ts";
import { useZoom } from "../lib/zoom.ts";
import { Mark, ZoomButtons } from "./basics.tsx";

export interface Shown extends GraphNode {
  label: string;
  note: string;
  state: string;
}

interface Props {
  label: string;
  nodes: Shown[];
  chosen?: string | undefined;
  /** The others are dimmed. */
  lit?: Set<string> | undefined;
  onChoose?: (name: string) => void;
  /** It fills a page that does not scroll. */
  whole?: boolean;
}

/** With more in sight than this, no label could be read, so they are drawn as plain shapes. */
const MOST_LABELLED = 400;

/** The class for a card that holds a graph of this many nodes. */
export const graphSize = (nodes: number): string =>
  nodes > 8 ? "large-graph" : nodes > 3 ? "small-graph" : "tiny-graph";

type Point = { x: number; y: number };

/** From one node's right side, along the lanes, to an arrowhead at the other's left. */
function curve(from: Point, lanes: Point[], to: Point): string {
  let [x, y] = [from.x + NODE.width, from.y + NODE.height / 2];
  let path = `M${x} ${y}`;
  const bend = (toX: number, toY: number): string =>
    `C${(x + toX) / 2} ${y} ${(x + toX) / 2} ${toY} ${toX} ${toY}`;
  for (const lane of lanes) {
    path += `${bend(lane.x - NODE.width / 2, lane.y)}h${NODE.width}`;
    [x, y] = [lane.x + NODE.width / 2, lane.y];
  }
  return `${path}${bend(to.x - 8, to.y + NODE.height / 2)}h6m-5-4l5 4l-5 4`;
}

export function Graph({ label, nodes, chosen, lit, onChoose, whole = false }: Props): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const zoom = useZoom(frame, [0.01, 2], whole);
  const shape = useMemo(() => JSON.stringify(nodes.map(({ name, needs }) => [name, needs])), [nodes]);
  const { places, lanes, width, height } = useMemo(() => layOut(nodes), [shape]);
  const { x, y, k } = zoom.transform;
  const inSight = (name: string): boolean => {
    const [left, top] = zoom.transform.apply([places.get(name)!.x, places.get(name)!.y]);
    return left > -NODE.width * k && left < zoom.width && top > -NODE.height * k && top < zoom.height;
  };
  const all = { x: 0, y: 0, width, height };
  useLayoutEffect(() => {
    if (zoom.width > 0) zoom.fit(all, whole && zoom.width > 600 ? undefined : 0.6);
  }, [shape, zoom.width]);
  useLayoutEffect(() => {
    const place = places.get(chosen ?? "");
    const fitsReadably = width * 0.45 < zoom.width && height * 0.45 < zoom.height;
    if (place && zoom.width > 0 && !fitsReadably && (k < 0.5 || k === 1 || !inSight(chosen!)))
      zoom.fit({ ...place, ...NODE }, 0.8, 0.8);
  }, [chosen, shape, zoom.width]);

  const edges = useMemo(() => {
    const curves = nodes.flatMap(({ name, needs }) =>
      needs.map((need) => {
        const [from, to] = [places.get(need)!, places.get(name)!];
        const d = curve(from, lanes.get(edgeKey(need, name)) ?? [], to);
        return { d, kind: !lit ? "" : lit.has(name) && lit.has(need) ? "lit" : "dim" };
      }),
    );
    return [...groupedBy(curves, ({ kind }) => kind)].map(([kind, some]) => (
      <path key={kind} class={`edge ${kind}`} d={some.map(({ d }) => d).join("")} />
    ));
  }, [places, lit]);
  const shapes = useMemo(() => {
    const box = ({ name }: Shown): string =>
      `M${places.get(name)!.x} ${places.get(name)!.y}h${NODE.width}v${NODE.height}h-${NODE.width}z`;
    const classOf = ({ name, state }: Shown): string =>
      `shape is-${state} ${lit && !lit.has(name) ? "dim" : ""}`;
    return [...groupedBy(nodes, classOf)].map(([kind, some]) => (
      <path key={kind} class={kind} d={some.map(box).join("")} />
    ));
  }, [nodes, places, lit]);

  const visible = nodes.length <= MOST_LABELLED ? nodes : nodes.filter(({ name }) => inSight(name));
  const labelled = visible.length <= MOST_LABELLED;
  return (
    <div class="canvas">
      <div ref={frame} class="graph" tabIndex={0} role="group" aria-label={label} onKeyDown={zoom.onKeyDown}>
        <svg aria-hidden="true">
          <g transform={zoom.transform.toString()}>
            {edges}
            {!labelled && shapes}
          </g>
        </svg>
        <div class="nodes" style={{ transform: `translate(${x}px, ${y}px) scale(${k})` }}>
          {labelled &&
            visible.map((node) => (
              <button
                key={node.name}
                class={`node is-${node.state} ${lit && !lit.has(node.name) ? "dim" : ""}`}
                style={{ left: `${places.get(node.name)!.x}px`, top: `${places.get(node.name)!.y}px` }}
                title={node.label}
                disabled={!onChoose}
                aria-pressed={node.name === chosen}
                onClick={() => onChoose?.(node.name)}
                onFocus={() => inSight(node.name) || zoom.fit({ ...places.get(node.name)!, ...NODE }, k, k)}
              >
                {node.state && <Mark state={node.state} />}
                <span>
                  <b>{node.label}</b>
                  <small>{node.note}</small>
                </span>
              </button>
            ))}
        </div>
      </div>
      <ZoomButtons zoom={zoom} onFit={() => zoom.fit(all)} />
    </div>
  );
}
