import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { likeliest } from "../../src/alerts/forecast/draws.ts";
import { taskEnds } from "../../src/alerts/forecast/task-path.ts";
import { waitJob } from "../../src/execution/jobs/wait/wait.ts";
import { HOUR } from "../../src/model/clock.ts";
import { endOfWait } from "../../src/model/runs/wait.ts";
import { tryPipeline } from "../../src/testing.ts";
import { folderWith, load } from "../definitions/project.ts";

const problemOf = async (task: string, own = "") =>
  (await load(`name: a\n${own}\ntasks:\n  t: ${task}`)).report;

test.each([
  ["{ wait: 10 }", "Give a duration"],
  ["{ wait: { every: 5m } }", "Give one of until, script, sql, http, after and idle"],
  ["{ wait: { after: b } }", 'There is no pipeline "b"'],
  ["{ wait: { after: a } }", "It would wait for its own run"],
  ["{ wait: { after: { pipeline: a, task: u } } }", 'a has no task "u"'],
  ["{ wait: { after: { pipeline: a, offset: -1 } } }", "a is ad hoc"],
  ["{ wait: { after: { pipeline: a, offset: -1, at: 2027-03-01 } } }", "replaces the window"],
  ["{ wait: { idle: 'tag:db' } }", 'There is no pipeline "tag:db"'],
  ["{ wait: { idle: [] } }", "idle needs a pipeline"],
  ["{ wait: 2h, timeout: 1h }", "It would always time out"],
  ["{ wait: { sql: { connection: nope, query: select 1 } } }", '"nope"'],
  ["{ wait: { script: 'test -e {{ date }}' } }", "never templated"],
  ["{ wait: { http: 'https://example.com/{{ dat }}' } }", "date"],
  ["{ wait: { script: x, poke_interval: 60 } }", "every"],
  ["{ slack: { text: hello } }", "Give a channel"],
  ["{ script: x, trigger_rule: all_done }", '"if: always"'],
  ["{ script: x, depends_on_past: true }", "offset: -1"],
  ['{ script: x, env: { A: "{{ ds }}" } }', 'Unknown name "ds". In Signalbox, write "date"'],
  ['{ script: x, env: { A: "{{ dag_run.conf.city }}" } }', '"params.<name>"'],
  ['{ script: x, env: { A: "{{ macros.ds_add(ds, -1) }}" } }', 'add: "-7d"'],
  ["{ script: x, env: { A: \"{{ ti.xcom_pull('a') }}\" } }", '"tasks.<name>.output"'],
  ["{ script: x, expand: [1] }", '"forEach"'],
  ["{ script: x, withItems: [1] }", '"forEach"'],
  ["{ script: x, continue-on-error: true }", '"onFailure: warn"'],
])("validate says what is wrong with %s", async (task, words) => {
  expect(await problemOf(task)).toContain(words);
});

test("a peer's key on a pipeline, or in its defaults, gets ours too", async () => {
  expect(await problemOf("{ script: x }", "schedule_interval: '@daily'")).toContain('a "schedule"');
  expect(await problemOf("{ script: x }", "defaults: { execution_timeout: 5 }")).toContain('a "timeout"');
});

test.each([
  ["06:00", "2027-03-13T22:00-05:00", "2027-03-14T06:00-04:00"],
  ["6am", "2027-03-10T06:00-05:00", "2027-03-10T06:00-05:00"],
  ["06:00", null, "2027-04-02T06:00-04:00"],
  ["90m", "2027-03-10T06:00-05:00", "2027-04-01T13:30Z"],
])("a wait for %s in a run for %s ends at %s", (time, slot, end) => {
  const run = { slot: slot ? new Date(slot) : null, zone: "America/New_York" };
  expect(endOfWait(time, new Date("2027-04-01T12:00Z"), run)).toEqual(new Date(end));
});

test("the forecast goes by a wait's time, and not by how long it took before", () => {
  const definitions = [{ name: "hold", needs: [], if: "success" as const }];
  const timers = new Map([["hold", () => 6 * HOUR]]);
  const timings = new Map([["hold", { work: [5 * HOUR], waits: [] }]]);
  const left = (now: number) =>
    likeliest(taskEnds("run", { definitions, statuses: [], timers }, timings, now).get("hold")!);
  expect([left(4 * HOUR), left(7 * HOUR)]).toEqual([2 * HOUR, 0]);
});

test("the log of 1,000 checks stays short although each says something else", async () => {
  let asked = 0;
  const server = createServer((_, response) => response.writeHead(404).end(++asked % 2 ? "odd" : "even"));
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close());
  const lines: string[] = [];
  const context: any = {
    settings: { http: `http://127.0.0.1:${(server.address() as AddressInfo).port}` },
    key: "key",
    signal: new AbortController().signal,
    now: () => new Date(),
    redact: (text: string) => text,
    log: (line: string) => lines.push(line),
  };
  let outcome: any = await waitJob.start(context);
  while (outcome.handle.count < 1000) outcome = await waitJob.check!(outcome.handle, context);
  expect([asked, lines.length]).toEqual([1000, 30]);
  expect(lines.at(-1)).toMatch(/^Check 1,000 at .*: not yet: .*404: even$/);
});

test("a trial fills in a wait and a post, and can let the wait time out", async () => {
  const dir = folderWith({
    "pipelines/a.ts": `import { pipeline } from "signalbox";
      export default pipeline({ name: "a", params: { file: {} } }, ({ task }) => {
        const wait = { http: "https://example.com/{{ params.file }}", onTimeout: "skip-run" };
        const landed = task("landed", { wait });
        task("tell", { needs: [landed], slack: { channel: "#data", text: "Got {{ params.file }}" } });
      });`,
  });
  const options = { dir, params: { file: "a/b" } };
  expect((await tryPipeline("a", options)).tasks).toMatchObject({
    landed: { state: "succeeded", settings: { http: "https://example.com/a%2Fb" } },
    tell: { settings: { text: "Got a/b" } },
  });
  const late = await tryPipeline("a", { ...options, timedOut: ["landed"] });
  expect([late.state, late.tasks.tell!.state]).toEqual(["skipped", "skipped"]);
});
