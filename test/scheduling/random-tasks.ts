// Maps, conditions, clean-ups, warnings, waits and rates for the random graphs, and what must hold of them.
import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import type { Builder, TaskContext, TaskHandle } from "../../src/index.ts";
import type { Run } from "../../src/model/run.ts";
import type { TestSignalbox } from "../support/signalbox.ts";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";

const RATE = 2;
const sometimes = fc.constantFrom(false, false, true);
const shape = fc.record({
  maps: sometimes,
  rated: fc.boolean(),
  cleans: sometimes,
  warns: sometimes,
  quits: sometimes,
});
export const shapes = fc.array(shape, { minLength: 9, maxLength: 9 });
type Shape = typeof shape extends fc.Arbitrary<infer Value> ? Value : never;

type Context = TaskContext<{}, {}>;
type Perform = (limit: string, capacity: number) => (context: Context) => Promise<void>;

/** The start of each item's attempt, by the scheduler's own clock. */
export const ITEM_WITNESS = `
  create table item_starts (pipeline text, at timestamptz);
  create function note_item() returns trigger language plpgsql as $$ begin
    insert into item_starts select pipeline, new.started_at from runs where id = new.run_id;
    return null;
  end $$;
  create trigger item_started after update on tasks for each row
    when (new.name like '%]' and new.state = 'running' and new.attempts > old.attempts) execute function note_item()`;

/** What the waits ask. It says "not yet" to each first check, and every check must hold a place in the pool. */
export async function startFeed(inPool: ReturnType<Perform>): Promise<string> {
  const server = createServer(({ headers }, response) => {
    const task = String(headers["idempotency-key"]);
    inPool({ run: {}, task } as Context).then(
      () => response.writeHead(task.endsWith("-1") ? 404 : 200).end(),
      () => response.writeHead(404).end(),
    );
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export function makeFlows(
  seed: number,
  shapeOf: (pipeline: string) => Shape,
  perform: Perform,
  faults: string[],
  feed: string,
) {
  /** The same in every generation. One in three is empty. */
  function listOf(pipeline: string, partition: string, slot: Date | null): number[] {
    const dice = hash("sha1", `${seed} ${pipeline} ${partition} ${slot?.toISOString()}`, "buffer")[0]!;
    return [10, 20, 30].slice(0, [0, 1, 3][dice % 3]);
  }
  const listFor = ({ run, partition, slot }: Context) => listOf(run.pipeline, partition?.key ?? "", slot);
  const standing = new Set<number>();
  const owed = new Map<string, number>();
  const seen = new Set<string>();
  const work = perform("anything", Infinity);

  /** Gives the tasks that the pipeline's others must need. */
  function add(name: string, { task }: Builder<{}>): TaskHandle[] {
    const { maps, rated, cleans, warns, quits } = shapeOf(name);
    if (!maps && !cleans && !warns && !quits) return [];
    const list = task("list", listFor);
    const top = quits ? task("gate", { when: list, otherwise: "skip-run" }, () => {}) : list;
    const create = cleans
      ? task("create", { needs: [top] }, (context) => {
          standing.add(context.run.id);
          owed.set(`${context.run.id} ${context.run.generation}`, context.run.id);
          return work(context);
        })
      : top;
    const use = (next: (context: Context) => Promise<void>) => async (context: Context) => {
      const check = () =>
        cleans && !standing.has(context.run.id) && faults.push(`${name} ${context.task} has no set-up`);
      check();
      await next(context).finally(check);
    };
    const branch = task(
      "branch",
      { needs: [create], when: list },
      use(async (context) => {
        if (listFor(context).length === 0) faults.push(`${name} ran a task whose condition did not hold`);
        await work(context);
      }),
    );
    const check = task(
      "check",
      { needs: [create], ...(warns && { onFailure: "warn" }) },
      use(async (context) => {
        if (warns && listFor(context).length === 1) throw new Error("only a warning");
      }),
    );
    const limits = { concurrency: 2, retries: 1, retryDelay: "0s", ...(rated && { rate: `${RATE}/s` }) };
    const each = maps
      ? task("each", { needs: [create], forEach: list, ...limits }, async (context) => {
          await use(perform(`${name} items`, 2))(context);
          return context.item + context.index;
        })
      : check;
    const wait = rated ? "1s" : { http: feed, every: "1s" };
    const held = warns ? task("held", { needs: [create], wait, pool: "shared" }) : check;
    const join = task("join", { needs: [branch, check, each, held] }, use(work));
    if (cleans) {
      task("destroy", { needs: [join], cleansUp: [create] }, (context) => {
        standing.delete(context.run.id);
        owed.delete(`${context.run.id} ${context.run.generation}`);
        return work(context);
      });
    }
    return [top];
  }

  const isIdle = ({ pipeline, partition, slot }: Run) =>
    shapeOf(pipeline).quits && listOf(pipeline, partition, slot).length === 0;

  /** Once all is mended. */
  async function check(box: TestSignalbox, runs: Run[], cancelled: number[]): Promise<void> {
    const cancelledTwice = new Set(cancelled.filter((id, index) => cancelled.indexOf(id) < index));
    for (const [which, id] of owed)
      if (!cancelledTwice.has(id)) faults.push(`run ${which} was not cleaned up`);
    for (const run of runs.filter(({ startedAt, finishedAt }) => startedAt && finishedAt)) {
      const { maps, warns } = shapeOf(run.pipeline);
      const list = listOf(run.pipeline, run.partition, run.slot);
      const { list: listed, each, branch, check: checked, join } = await box.tasks(run.id);
      if (!listed) continue;
      const found = isIdle(run)
        ? [run.skip, join!.state]
        : [run.state, join!.state, branch!.state, checked!.warned, each?.output];
      const wanted = isIdle(run)
        ? ["nothing-to-do", "skipped"]
        : [
            "succeeded",
            "succeeded",
            list.length > 0 ? "succeeded" : "skipped",
            warns && list.length === 1,
            maps ? list.map((item, index) => item + index) : undefined,
          ];
      if (!isDeepStrictEqual(found, wanted)) faults.push(`run ${run.id} ended as ${JSON.stringify(found)}`);
      seen.add(run.state);
    }
    const { db } = box.services;
    const crowded = await db.query<{ pipeline: string }>(
      `select distinct pipeline from item_starts first where ${RATE} < (select count(*) from item_starts
         where pipeline = first.pipeline and at >= first.at and at < first.at + interval '1 second')`,
    );
    for (const { pipeline } of crowded)
      if (shapeOf(pipeline).rated) faults.push(`${pipeline} is over its rate`);
    for (const { key } of await db.query<{ key: string }>(
      "select key from limits where used <> 0 or parked <> 0",
    ))
      faults.push(`${key} is left in use`);
    if (seen.size === 0) faults.push("no run had any of these tasks");
  }

  return { add, isIdle, check };
}

/** Lets time pass until no item waits for its rate, and no wait is left. */
export async function settleRates(box: TestSignalbox): Promise<void> {
  await box.settle();
  while (
    (
      await box.services.db.query(
        "select from tasks where parked_on like 'rate:%' or (waits and due_at is not null)",
      )
    ).length > 0
  ) {
    await box.advance(1000);
    await box.settle();
  }
}
