import type { Verdict } from "../compare/targets.ts";
import { figure } from "../harness/statistics.ts";
import type { Visit } from "./visit.ts";

function under(target: string, measured: number | undefined, most: number): Verdict[] {
  return measured === undefined
    ? []
    : [{ target: `${target}: under ${most}`, measured: figure(measured), met: measured < most }];
}

export function growthVerdicts(what: string, ratios: Record<string, number>): Verdict[] {
  return Object.entries(ratios).flatMap(([workload, ratio]) =>
    under(`Cost a task in ${workload}, ${what}, ×`, ratio, 1.5),
  );
}

export function installationVerdicts({ midnight, preview, alert, slack }: Visit): Verdict[] {
  return [
    ...under("All queued after midnight, s", midnight.queuedSeconds, 3),
    ...under("Rerun preview, ms", preview?.median, 1000),
    ...under("Failure to alert at p99, ms", alert?.p99, 250),
    ...under("Slack acknowledged at p99, ms", slack?.acknowledged.p99, 100),
    ...under("Slack answered at p99, ms", slack?.all.p99, 300),
  ];
}

/** Prints each surface with its slowest first, and returns whether everything that was tried worked. */
export function printTimings(small: Visit, large: Visit): boolean {
  let worked = true;
  for (const surface of ["slack", "api", "cli"] as const) {
    const [few, many] = [small[surface], large[surface]];
    if (!few || !many) continue;
    console.log(`\n${surface}, in ms: small median, large median, large worst`);
    for (const [name, { median, max }] of Object.entries(many.each)) {
      const columns = [few.each[name]?.median ?? NaN, median, max].map((value) => figure(value).padStart(7));
      console.log(`${columns.join("")}  ${name}`);
    }
    if (Object.keys({ ...few.failed, ...many.failed }).length > 0) worked = false;
    if (many.untried.length > 0) console.log(`Not tried: ${many.untried.join(", ")}`);
  }
  return worked;
}
