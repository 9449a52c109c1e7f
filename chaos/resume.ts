import { setTimeout as sleep } from "node:timers/promises";
import { SECOND } from "../src/model/clock.ts";
import type { Cluster } from "./cluster.ts";
import { grouped, readJournal } from "./evidence.ts";
import { type Fault, type FaultName, Saboteur } from "./faults.ts";
import { Load } from "./load.ts";
import { Random } from "./random.ts";

/** With two places on each worker, half of these always wait in Redis. */
export const RESUME_CONCURRENCY = 2;
const RUNS = 12;
const PROMISED = 5 * SECOND;
const OUTAGES: FaultName[] = [
  "Postgres restarted",
  "Postgres unreachable",
  "Postgres read-only",
  "Postgres failed over",
  "Redis restarted",
  "Redis unreachable",
  "Redis failed over",
];

/** From a worker's death, or any other fault's end, until the slowest run has begun a task again. */
async function resumeTime({ journal, lease }: Cluster, { from, to, pid }: Fault): Promise<number> {
  const since = pid ? from : to;
  // After a server's fault, a task that was already on its way proves nothing, so a run counts once it has begun two.
  const proof = pid ? 0 : 1;
  for (const began = performance.now(); performance.now() - began < lease + 20 * SECOND; await sleep(500)) {
    const later = readJournal(journal).filter(
      (execution) => execution.began > since && execution.pid !== pid,
    );
    const proofs = [...grouped(later, ({ run }) => String(run)).values()].flatMap(
      (list) => list[proof] ?? [],
    );
    if (proofs.length === RUNS) return Math.max(...proofs.map((execution) => execution.began)) - since;
  }
  return Infinity;
}

async function slackReply({ slack }: Cluster): Promise<string> {
  const before = slack.calls.length;
  await slack.person("U0ADMIN").command("C0GENERAL", "/pipelines today");
  for (let tries = 0; tries < 50; tries++) {
    const reply = slack.calls.slice(before).find(({ method }) => method === "response_url");
    if (reply) return String(reply.args.text);
    await sleep(100);
  }
  return "(nothing)";
}

/** Does each fault alone, `rounds` times, and returns how many promises were broken. */
export async function measureResumes(cluster: Cluster, seed: number, rounds: number): Promise<number> {
  const { lease, sql } = cluster;
  const load = new Load(cluster, new Random(seed, "load"));
  const saboteur = new Saboteur(cluster, load, new Random(seed, "targets"));
  let broken = 0;
  const report = (held: boolean, line: string): void => {
    console.log(`  ${held ? "held  " : "BROKEN"}  ${line}`);
    if (!held) broken++;
  };
  const lostAttempts = async (): Promise<number> =>
    (await sql.query<{ count: number }>("select count(*) from failed_attempts where kind = 'lost'"))[0]!
      .count;

  for (const name of [...OUTAGES, "Redis emptied", "worker killed"] as const) {
    const times: number[] = [];
    const lostBefore = await lostAttempts();
    for (let round = 0; round < rounds; round++) {
      await load.cancelAll();
      for (let run = 0; run < RUNS; run++) load.trigger("steady");
      await load.answered();
      await sleep(SECOND + Math.random() * SECOND);
      // Longer than a lease, so that every lease has run out by the time the server is back.
      const striking = saboteur.strike(name, name === "worker killed" ? SECOND : lease + SECOND);
      if (name === "Postgres restarted" && round === 0) {
        const reply = await sleep(SECOND).then(() => slackReply(cluster));
        report(/cannot reach its database/.test(reply), `With Postgres down, Slack says: ${reply}`);
      }
      times.push(await resumeTime(cluster, (await striking)!));
    }
    const limit = name === "worker killed" ? lease : PROMISED;
    const figures = times.map((time) => (time / SECOND).toFixed(1)).join(", ");
    report(
      Math.max(...times) <= limit,
      `${name}: work resumed after ${figures} s (limit ${limit / SECOND} s)`,
    );
    const lost = (await lostAttempts()) - lostBefore;
    if (name !== "worker killed") report(lost === 0, `${name}: ${lost} attempts lost`);
  }
  return broken;
}
