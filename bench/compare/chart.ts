import { escapeXml } from "../../src/platform/pictures/svg.ts";
import type { Conditions } from "../harness/results.ts";
import { figure } from "../harness/statistics.ts";
import { type Measure, MEASURES, type Outcome } from "./measure.ts";

const CHARTED: Measure[] = ["chain", "cross", "fan", "burst", "sustained", "p99", "memory", "start"];
const PANEL_WIDTH = 440;
const LABEL_WIDTH = 170;
const LONGEST_BAR = 200;
const ROW_HEIGHT = 22;

const text = (x: number, y: number, content: string, attributes = ""): string =>
  `<text x="${x}" y="${y}" ${attributes}>${escapeXml(content)}</text>`;

function panel(measure: Measure, outcomes: Outcome[]): { svg: string; height: number } {
  const { title, unit, better } = MEASURES[measure];
  const rows = outcomes
    .flatMap(({ label, measures }) => (measures[measure] ? { label, ...measures[measure] } : []))
    .sort((a, b) => (better === "lower" ? a.median - b.median : b.median - a.median));
  const x = (value: number): number =>
    LABEL_WIDTH + (value / Math.max(...rows.map(({ max }) => max))) * LONGEST_BAR;
  const bars = rows.map(({ label, median, min, max }, index) => {
    const y = 34 + index * ROW_HEIGHT;
    const fill = label.startsWith("Signalbox") ? "#1264a3" : "#b4b9bf";
    return [
      text(LABEL_WIDTH - 8, y + 12, label, 'text-anchor="end"'),
      `<rect x="${LABEL_WIDTH}" y="${y}" width="${Math.max(1, x(median) - LABEL_WIDTH).toFixed(1)}" height="16" fill="${fill}"/>`,
      `<path d="M${x(min).toFixed(1)} ${y + 8}H${x(max).toFixed(1)}" stroke="#1d1c1d"/>`,
      text(Math.round(x(max)) + 6, y + 12, figure(median)),
    ].join("");
  });
  const heading = text(16, 22, `${title}: ${unit}, ${better} is better`, 'font-weight="bold"');
  return { svg: [heading, ...bars].join("\n"), height: 44 + rows.length * ROW_HEIGHT };
}

/** Two panels a row, on linear scales from zero. */
export function chartOf(outcomes: Outcome[], { cores, cpu, postgres }: Conditions): string {
  const panels = CHARTED.filter((name) => outcomes.some(({ measures }) => measures[name])).map((name) =>
    panel(name, outcomes),
  );
  const placed: string[] = [];
  let top = 0;
  for (let first = 0; first < panels.length; first += 2) {
    const pair = panels.slice(first, first + 2);
    placed.push(
      ...pair.map(({ svg }, column) => `<g transform="translate(${column * PANEL_WIDTH} ${top})">${svg}</g>`),
    );
    top += Math.max(...pair.map(({ height }) => height));
  }
  const note = `Bars are medians; lines span all samples. ${cores} cores of ${cpu}; a commit took ${figure(postgres.commitMs)} ms.`;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${PANEL_WIDTH * 2}" height="${top + 30}" font-family="sans-serif" font-size="12" fill="#1d1c1d">
<rect width="100%" height="100%" fill="white"/>
${placed.join("\n")}
${text(16, top + 16, note, 'fill="#616061"')}
</svg>
`;
}
