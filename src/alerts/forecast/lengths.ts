import { drawn, NOTHING, type Draws } from "./draws.ts";
import { usual } from "./history.ts";

/** A log-logistic distribution: `middle` and `spread` are its centre and scale, in logarithms of milliseconds. */
interface Shape {
  weight: number;
  middle: number;
  spread: number;
}

/** A few similar runs understate how much the next may differ. */
const LEAST_SPREAD = 0.05;
const MOST_SPREAD = 0.5;
/** Work in hand may hang or crawl, whether or not it has before. The longer it overruns, the likelier that is. */
const MISHAP = { weight: 0.05, ratio: 2, spread: 0.55 };
/** Lengths form two groups, as when Mondays are slow, only if the smaller has this share and lies this far away. */
const SECOND_KIND = { share: 1 / 7, ratio: 1.5, spreads: 6 };

function shapeOf(logs: number[], weight: number): Shape {
  const middle = usual(logs);
  const deviations = logs.map((log) => Math.abs(log - middle)).sort((a, b) => a - b);
  // Half of a logistic distribution lies within ln 3 scales of its centre.
  const spread = usual(deviations) / Math.log(3);
  return { weight, middle, spread: Math.min(MOST_SPREAD, Math.max(LEAST_SPREAD, spread)) };
}

/** Fits past lengths with one distribution, or with two where a wide gap parts them. */
function shapesOf(sorted: number[]): Shape[] {
  const logs = sorted.map((length) => Math.log(Math.max(1, length)));
  const fewest = Math.max(2, Math.round(logs.length * SECOND_KIND.share));
  let widest = { cut: 0, gap: Math.log(SECOND_KIND.ratio) };
  for (let cut = fewest; cut <= logs.length - fewest; cut++) {
    const gap = logs[cut]! - logs[cut - 1]!;
    if (gap > widest.gap) widest = { cut, gap };
  }
  if (widest.cut > 0) {
    const kinds = [logs.slice(0, widest.cut), logs.slice(widest.cut)].map((kind) =>
      shapeOf(kind, kind.length / logs.length),
    );
    if (widest.gap > SECOND_KIND.spreads * Math.min(...kinds.map(({ spread }) => spread))) return kinds;
  }
  return [shapeOf(logs, 1)];
}

/** What is left of a length that is known to exceed `elapsed`. */
function drawBeyond(shapes: Shape[], elapsed: number): Draws {
  const lasting = shapes.map(
    ({ middle, spread }) => 1 / (1 + Math.exp((Math.log(elapsed) - middle) / spread)),
  );
  const weights = shapes.map(({ weight }, index) => weight * lasting[index]!);
  const total = weights.reduce((all, weight) => all + weight);
  return drawn((share) => {
    let rest = share * total;
    let index = 0;
    while (index < shapes.length - 1 && rest >= weights[index]!) rest -= weights[index++]!;
    const longer = lasting[index]! * (1 - rest / weights[index]!);
    const { middle, spread } = shapes[index]!;
    return Math.max(0, Math.exp(middle + spread * Math.log(1 / longer - 1)) - elapsed);
  });
}

/** Many runs share one history. */
const afresh = new WeakMap<number[], Draws>();

/** How long something will take, or how much longer, from what it took before. With no history, no time at all. */
export function remaining(sorted: number[], elapsed = 0): Draws {
  if (sorted.length === 0) return NOTHING;
  if (elapsed > 0) {
    const shapes = shapesOf(sorted);
    const middle = shapes.at(-1)!.middle + Math.log(MISHAP.ratio);
    return drawBeyond([...shapes, { ...MISHAP, middle }], elapsed);
  }
  if (!afresh.has(sorted)) afresh.set(sorted, drawBeyond(shapesOf(sorted), 0));
  return afresh.get(sorted)!;
}
