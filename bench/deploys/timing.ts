import { join } from "node:path";
import type { Arena } from "../harness/arena.ts";
import { wallClock } from "../harness/marks.ts";
import { repeat, type Spread } from "../harness/statistics.ts";
import { type Files, type Installation, writeFiles } from "./installation.ts";

const PIPELINES = 300;

/** Every pipeline differs from its last edition. All but the first are daily, in lines of ten. */
function filesOf(edition: number, marks: string): Files {
  const pipelines = Array.from({ length: PIPELINES }, (_, index): [string, string] => [
    `pipelines/p${index}.yml`,
    `name: p${index}
${index === 0 ? "" : index % 10 === 1 ? 'schedule: "0 2 * * *"' : `after: [p${index - 1}]`}
tasks:
  extract: { script: ${index === 0 ? `sh mark-${edition}.sh` : `echo ${edition}`} }
  load: { needs: [extract], script: echo ${edition} }
  publish: { needs: [load], script: echo ${edition} }
`,
  ]);
  return {
    "signalbox.yml": "project: large",
    // It is named by this edition's definition, and is in no older release.
    [`mark-${edition}.sh`]: `date +%s.%N >> '${marks}'`,
    ...Object.fromEntries(pipelines),
  };
}

/** Milliseconds from starting `signalbox deploy` to the first task of a run that is triggered once it has exited. */
export async function timeToFirstTask(
  { folder, marks }: Arena,
  installation: Installation,
  samples: number,
): Promise<{ firstDeployMs: number; laterDeploysMs: Spread }> {
  async function sample(edition: number): Promise<number> {
    const dir = join(folder, `large-${edition}`);
    await writeFiles(dir, filesOf(edition, marks.path));
    marks.clear();
    const began = wallClock();
    const { error } = await installation.deploy(dir);
    if (error !== undefined) throw new Error(error);
    await installation.api("POST", "/v1/pipelines/p0/runs", {});
    await marks.reach(1);
    return marks.read()[0]! - began;
  }
  const firstDeployMs = await sample(0);
  return { firstDeployMs, laterDeploysMs: await repeat(samples, (index) => sample(index + 1)) };
}
