import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { PermanentError, type TaskContext } from "signalbox";
import { moment, record } from "./journal.ts";
import { CODE_MEMORY, PADDING, type TaskShape } from "./shapes.ts";

type Context = Pick<
  TaskContext<unknown, Record<string, unknown>>,
  "attempt" | "params" | "log" | "progress" | "checkpoint" | "signal" | "run"
>;

const PULSE = 100;
const MiB = 1024 * 1024;

export function flagOf(run: number | string): string {
  return join(process.env.CHAOS_JOURNAL!, `flag-${run}`);
}

/** Keeps saying that it is alive, until its process is killed. */
async function forEver(id: string, between: () => unknown): Promise<never> {
  for (;;) {
    record({ id, alive: moment() });
    await between();
  }
}

/** Tells the saboteur that its misdeed has really begun. */
function announce({ params }: Context): void {
  writeFileSync(flagOf(params.ticket as string), "");
}

const BEHAVIOURS: Record<NonNullable<TaskShape["does"]>, (context: Context, id: string) => unknown> = {
  fail() {
    throw new PermanentError("This task always fails.");
  },
  "fail-once"({ attempt }) {
    if (attempt === 1) throw new Error("The first attempt always fails.");
  },
  async leak({ params, log, progress, checkpoint, attempt }) {
    const password = params.password as string;
    log(`Signing in with ${password}`);
    progress(`Using ${password}`);
    await checkpoint.save({ password });
    if (attempt === 1) throw new Error(`The server refuses ${password}`);
  },
  async checkpoint({ attempt, checkpoint }, id) {
    // A second attempt lasts long enough to be running still when a frozen first one wakes.
    for (let step = 0; step < (attempt === 1 ? 6 : 16); step++) {
      await sleep(400);
      const asked = moment();
      await checkpoint.save(step);
      record({ id, saved: asked });
    }
  },
  weigh({ params }) {
    if ((params.padding as string).length !== PADDING)
      throw new PermanentError("The parameter is not whole.");
  },
  "raise-flag": ({ run }) => writeFileSync(flagOf(run.id), ""),
  async linger({ signal }) {
    if (!signal.aborted) await once(signal, "abort");
    // Time for a clean-up that does not wait to show it.
    await sleep(300);
  },
  exits(context) {
    announce(context);
    process.exit(3);
  },
  async rejects(context) {
    announce(context);
    void Promise.reject(new Error("Nobody awaits this."));
    await sleep(PULSE);
  },
  crashes(context) {
    announce(context);
    process.kill(process.pid, "SIGKILL");
  },
  hoards(context, id) {
    announce(context);
    const hoard: Buffer[] = [];
    // It stops not far past the limit, so that a build without one does not take the machine with it.
    return forEver(id, () => {
      if (hoard.length * 64 < CODE_MEMORY) hoard.push(Buffer.alloc(64 * MiB, 1));
      return sleep(PULSE);
    });
  },
  blocks(context, id) {
    announce(context);
    // It never yields, like a busy loop, but leaves the processor to the rest of the run.
    for (const nothing = new Int32Array(new SharedArrayBuffer(4)); ; Atomics.wait(nothing, 0, 0, PULSE))
      record({ id, alive: moment() });
  },
  "ignores-signal"(context, id) {
    announce(context);
    return forEver(id, () => sleep(PULSE));
  },
};

export async function behave(id: string, { does, sleep: pause }: TaskShape, context: Context): Promise<void> {
  if (pause) await sleep(pause);
  if (does) await BEHAVIOURS[does](context, id);
}
