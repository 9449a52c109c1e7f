// The least that Signalbox's design can cost: BullMQ on Redis, and two durable, group-committed statements a task.
// It has no limits, retries, leases, outputs or logs.
import { openSync, writeSync } from "node:fs";
import { createServer } from "node:http";
import { Queue, Worker } from "bullmq";
import { Redis } from "ioredis";
import pg from "pg";
import { wallClock } from "../harness/marks.ts";
import { until } from "../harness/until.ts";
import type { Stages } from "../systems/system.ts";

interface Task {
  pipeline: string;
  run: number;
  stage: number;
  id: number;
}

const { DATABASE_URL, REDIS_URL, PIPELINES, MARKS, PORT } = process.env as Record<string, string>;
const pipelines = JSON.parse(PIPELINES!) as Record<string, Stages>;
const marks = openSync(MARKS!, "a");
const pool = new pg.Pool({ connectionString: DATABASE_URL });
const connection = new Redis(REDIS_URL!, { maxRetriesPerRequest: null });
const queue = new Queue<Task>("floor", { connection, defaultJobOptions: { removeOnComplete: true } });
/** For each open run, how many tasks of its current stage are unfinished. */
const unfinished = new Map<number, number>();
let serial = 0;

/** Calls that arrive while a commit is in flight share the next one. */
function grouped(commit: (tasks: Task[]) => Promise<unknown>): (task: Task) => Promise<unknown> {
  let last: Promise<unknown> = Promise.resolve();
  let gathering: Task[] | undefined;
  return (task) => {
    if (!gathering) {
      const batch = (gathering = []);
      last = last.then(() => {
        gathering = undefined;
        return commit(batch);
      });
    }
    gathering.push(task);
    return last;
  };
}

function stageOf(pipeline: string, run: number, stage: number): Task[] {
  const width = pipelines[pipeline]?.[stage] ?? 0;
  if (width > 0) unfinished.set(run, width);
  else unfinished.delete(run);
  return Array.from({ length: width }, () => ({ pipeline, run, stage, id: ++serial }));
}

function releasedBy({ pipeline, run, stage }: Task): Task[] {
  unfinished.set(run, unfinished.get(run)! - 1);
  if (unfinished.get(run)! > 0) return [];
  return pipeline === "upstream" ? stageOf("downstream", run, 0) : stageOf(pipeline, run, stage + 1);
}

const idsOf = (tasks: Task[]): number[] => tasks.map(({ id }) => id);

async function advance(finished: Task[], ready: Task[]): Promise<void> {
  await pool.query({
    name: "advance",
    text: `with finished as (update tasks set state = 'succeeded' where id = any($1))
           insert into tasks select unnest($2::bigint[]), 'queued'`,
    values: [idsOf(finished), idsOf(ready)],
  });
  if (ready.length > 0) void queue.addBulk(ready.map((data) => ({ name: "task", data })));
}

const claim = grouped((tasks) =>
  pool.query({
    name: "claim",
    text: "update tasks set state = 'running' where id = any($1)",
    values: [idsOf(tasks)],
  }),
);
const finish = grouped((tasks) => advance(tasks, tasks.flatMap(releasedBy)));

await pool.query("create table tasks (id bigint primary key, state text not null)");
const worker = new Worker<Task>(
  "floor",
  async ({ data }) => {
    await claim(data);
    writeSync(marks, `${wallClock() / 1000}\n`);
    await finish(data);
  },
  { connection, concurrency: 256 },
);
await worker.waitUntilReady();

async function answer(path: string): Promise<void> {
  const [, verb, pipeline = "", runs] = path.split("/");
  if (verb === "runs")
    await advance([], Array.from({ length: Number(runs) }, () => stageOf(pipeline, ++serial, 0)).flat());
  if (verb === "settle") await until("the runs to end", () => unfinished.size === 0);
}

createServer(({ url = "" }, response) => void answer(url).then(() => response.end())).listen(
  Number(PORT),
  "127.0.0.1",
);
