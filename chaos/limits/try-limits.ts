import { randomBytes } from "node:crypto";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startReplica } from "../../scripts/replica.ts";
import { startServers } from "../../scripts/servers.ts";
import { messageOf } from "../../src/model/errors.ts";
import { startSampleOperator } from "../../sandbox/mds/operator.ts";
import { definitionTrials } from "./definitions.ts";
import { PROJECT, requestTrials } from "./requests.ts";
import { HEAP_CAP_MIB, RESIDENT_CAP_MIB, TIME_CAP } from "./trial.ts";

/** Tries each stated limit from both sides, under a cap on memory and time, and returns how many trials failed. */
export async function tryLimits(dir: string, main: string): Promise<number> {
  const project = join(dir, "served");
  await mkdir(join(project, "pipelines"), { recursive: true });
  for (const [file, text] of Object.entries(PROJECT)) await writeFile(join(project, file), text);
  const [servers, operator] = await Promise.all([startServers(), startSampleOperator()]);
  const token = randomBytes(24).toString("hex");
  const replica = startReplica({
    node: [`--max-old-space-size=${HEAP_CAP_MIB}`, main],
    env: {
      PATH: process.env.PATH,
      DATABASE_URL: servers.databaseUrl,
      REDIS_URL: servers.redisUrl,
      SIGNALBOX_DIR: project,
      SIGNALBOX_API_TOKEN: token,
      SIGNALBOX_SECRET_KEY: randomBytes(32).toString("base64"),
    },
  });
  let failures = 0;
  const report = (held: boolean, line: string): void => {
    console.log(`  ${held ? "held  " : "BROKEN"}  ${line}`);
    if (!held) failures++;
  };
  const trials = [...definitionTrials(dir, main), ...requestTrials(await replica.ready, token, operator)];
  for (const { name, attempt, expected } of trials) {
    const began = performance.now();
    const answer = await Promise.race([
      attempt().catch(messageOf),
      sleep(TIME_CAP, "no answer in time", { ref: false }),
    ]);
    const held = expected.test(answer);
    report(
      held,
      `${name} (${((performance.now() - began) / 1000).toFixed(1)} s)${held ? "" : `: ${answer.slice(0, 300)}`}`,
    );
  }
  const status = await readFile(`/proc/${replica.pid}/status`, "latin1").catch(() => "");
  const peak = Math.round(Number(/VmHWM:\s*(\d+)/.exec(status)?.[1]) / 1024);
  report(peak <= RESIDENT_CAP_MIB, `The server lived, and peaked at ${peak} MiB (cap ${RESIDENT_CAP_MIB})`);
  await replica.end("SIGKILL");
  await Promise.all([servers.stop(), operator.close()]);
  return failures;
}
