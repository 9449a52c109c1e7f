import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { LIMITS } from "../../src/model/limits.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { begin, HOSTILE, isAlive, projectOf, runTask } from "./project.ts";

// The child ignores SIGTERM and holds the output.
const STUBBORN = `
if [ "$SIGNALBOX_ATTEMPT" = 2 ]; then exit 0; fi
sh -c 'trap "" TERM; echo $$ > "child-$SIGNALBOX_RUN_ID"; while :; do sleep 1; done' &
wait`;

let box: TestSignalbox;

beforeAll(async () => {
  process.env.WORKER_ONLY = "not for scripts";
  const jobs = {
    output: { script: `echo one; echo two >&2; echo '{"rows": 3}' > "$SIGNALBOX_OUTPUT"` },
    environment: {
      script: "env; pwd",
      env: { REGION: "{{ params.text }}", TOKEN: { env: "WAREHOUSE_TOKEN" } },
    },
    text: { script: `printf %s "$TEXT" > text.txt`, env: { TEXT: "{{ params.text }}" } },
    failing: { script: "echo loading\nsh -c 'echo connection refused >&2; exit 3'\necho carried on" },
    garbled: { script: `echo done > "$SIGNALBOX_OUTPUT"` },
    streaming: { script: "echo first; until [ -e go ]; do sleep 0.05; done" },
    chatty: { script: "echo head; yes 0123456789abcdef | head -c 30000000; echo; echo tail" },
    stubborn: { script: { run: STUBBORN, grace: "1s" }, timeout: "2s", retries: 1, retryDelay: "0s" },
    polite: {
      script: `trap 'echo tidying; exit 0' TERM; echo $$ > "child-$SIGNALBOX_RUN_ID"; sleep 60 & wait`,
    },
    untidy: { script: `sleep 60 & echo $! > "child-$SIGNALBOX_RUN_ID"` },
    unset: { script: "true", env: { TOKEN: { env: "NOT_SET" } } },
  };
  box = await startTestSignalbox({ files: projectOf(jobs), env: { WAREHOUSE_TOKEN: "warehouse-secret" } });
});
afterAll(() => box.stop());

async function childOf(runId: number): Promise<number> {
  const file = join(box.dir, `child-${runId}`);
  await expect.poll(() => existsSync(file) && readFileSync(file, "utf8")).toMatch(/\d\n/);
  return Number(readFileSync(file, "utf8"));
}

test("a script's output file is its result, and both its streams are its log", async () => {
  expect(await runTask(box, "output")).toMatchObject({
    state: "succeeded",
    output: { rows: 3 },
    log: "one\ntwo\n",
  });
});

test("a script gets the run's facts and what its task names, and nothing else of the worker's", async () => {
  const { log, runId } = await runTask(box, "environment");
  const expected = [
    "REGION=plain",
    "TOKEN=[redacted]",
    "SIGNALBOX_DATE=2027-02-01",
    `SIGNALBOX_RUN_ID=${runId}`,
    box.dir,
  ];
  expect(log.split("\n")).toEqual(expect.arrayContaining(expected));
  expect(log).not.toMatch(/WORKER_ONLY|SECRET_KEY|DATABASE_URL/);
});

test("awkward text reaches a script unchanged", async () => {
  await runTask(box, "text", { text: HOSTILE });
  expect(readFileSync(join(box.dir, "text.txt"), "utf8")).toBe(HOSTILE);
  expect(existsSync(join(box.dir, "pwned"))).toBe(false);
});

test("a value too long for any process is refused by name", async () => {
  expect((await runTask(box, "text", { text: "x".repeat(200_000) })).error).toMatch(
    /^env.TEXT is over 128 KiB/,
  );
});

test("a script stops at its first failing command, and its last line is the cause", async () => {
  const { state, error, log } = await runTask(box, "failing");
  expect([state, error!.split("\n")[0]]).toEqual(["failed", "connection refused (exit code 3)"]);
  expect(log).not.toContain("carried on");
});

test("an output that is not JSON fails the task", async () => {
  expect((await runTask(box, "garbled")).error).toContain("not one JSON value");
});

test("a secret that is not there is named", async () => {
  expect((await runTask(box, "unset")).error).toContain("NOT_SET is not set");
});

test("the log can be read while the script runs", async () => {
  const run = await begin(box, "streaming");
  await expect.poll(() => run.log().catch(() => "")).toBe("first\n");
  await box.edit({ go: "" });
  expect((await box.finished(run.id)).state).toBe("succeeded");
});

test("a huge log keeps its head and its tail", async () => {
  const { log } = await runTask(box, "chatty");
  expect([log.slice(0, 5), log.slice(-5)]).toEqual(["head\n", "tail\n"]);
  expect(log.length).toBeLessThan(LIMITS.logExcerptBytes + 200);
});

test("after a timeout, a child that ignores SIGTERM gets its grace and is gone before the retry", async () => {
  const run = await begin(box, "stubborn");
  const child = await childOf(run.id);
  const timedOut = performance.now();
  await box.advance(2000);
  await expect.poll(run.task).not.toMatchObject({ state: "running", attempts: 1 });
  expect(isAlive(child)).toBe(false);
  expect(performance.now() - timedOut).toBeGreaterThanOrEqual(1000);
  expect(await run.ended(1000)).toMatchObject({ state: "succeeded", attempts: 2 });
});

test("a cancelled script may tidy up, and exiting with 0 then is no success", async () => {
  const run = await begin(box, "polite");
  const shell = await childOf(run.id);
  await run.cancel();
  expect((await box.finished(run.id)).state).toBe("cancelled");
  expect([isAlive(shell), await run.log()]).toEqual([false, expect.stringContaining("tidying")]);
});

test("what a script leaves in the background ends with it", async () => {
  const { state, runId } = await runTask(box, "untidy");
  expect([state, isAlive(await childOf(runId))]).toEqual(["succeeded", false]);
});
