import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runCli } from "../support/cli.ts";

const SETTINGS = `connections:
  db: { type: postgres, url: { env: DB_URL } }
  airflow: { type: airflow, url: "http://127.0.0.1:1", token: { env: TOKEN } }
`;

// A line that must get a note ends with some of its words. No other line may get one.
const PIPELINES = String.raw`name: quarterly
schedule: "0 6 1 1,4,7,10 *" # period: month
tasks: { close: { script: "true" } }
---
name: kept-monthly
schedule: "0 6 1 1,4,7,10 *"
period: month
tasks: { close: { script: "true" } }
---
name: weekdays
schedule: "0 6 * * 1-5"
tasks: { load: { script: "true" } }
---
name: follower
after: [weekdays] # period: day
tasks: { load: { script: "true" } }
---
name: kept-daily
after: [weekdays]
period: day
tasks: { load: { script: "true" } }
---
name: jobs
tasks:
  piped:
    script: cat log | grep error # any command of a pipe
  quoted:
    script: echo "a | b" || true
  kept:
    script: { run: cat log | grep error, shell: sh }
  jobs:
    script: sleep 1 & wait # one of the jobs
  lines:
    script: echo "a\nb" # printf
  user:
    script: UID=5 ./run # read-only
  undo: { needs: [piped], if: failure, script: ./undo }
  tell: { needs: [undo], script: ./tell }
  join:
    needs: [quoted, tell] # "tell" is skipped
    script: ./join
  plain-join: { needs: [quoted, piped], script: ./join }
  checked:
    sql: { connection: db, query: ["select 1", "select true"], check: all-true } # every statement
  checked-once:
    sql: { connection: db, query: "select true;", check: all-true }
  apart:
    sql: { connection: db, query: "delete from a; delete from b", transaction: false } # one by one
  dated:
    airflow: { connection: airflow, dag: a, logicalDate: "{{ date }}" } # run again
  observed:
    airflow: { connection: airflow, dag: a, observe: true } # startTimeout
  call:
    http: { url: "http://127.0.0.1:1", json: {} }
    retries: 2
    timeout: 1m # idempotent
  get: { http: "http://127.0.0.1:1", retries: 2, timeout: 1m }
  version:
    python: { file: a.py, args: [1.10] } # where it became 1.1
  version-as-text:
    python: { file: a.py, args: ["1.10"] }
  id:
    http: { url: "http://127.0.0.1:1", json: { id: 12345678901234567890 } } # all its digits
`;

const CODE = `import { pipeline } from "signalbox";
export default pipeline({ name: "code" }, ({ task }) => void task("count", {}, async () => 1));`;

test("validate --since 0.1 notes each line whose meaning has changed, and no other", async () => {
  const dir = await mkdtemp(join(tmpdir(), "signalbox-since-"));
  onTestFinished(() => rm(dir, { recursive: true }));
  await mkdir(join(dir, "pipelines"));
  const files = { "signalbox.yml": SETTINGS, "pipelines/all.yml": PIPELINES, "pipelines/code.ts": CODE };
  for (const [name, text] of Object.entries(files)) await writeFile(join(dir, name), text);

  const noted = await runCli({}, ["validate", dir, "--since", "0.1", "--strict", "--json"]);
  const expected = PIPELINES.split("\n").flatMap((line, index) => {
    const [, words] = line.split(" # ");
    return words ? { line: index + 1, severity: "note", message: expect.stringContaining(words) } : [];
  });
  expect(JSON.parse(noted.out).problems).toMatchObject([
    ...expected,
    { file: "pipelines/code.ts", message: expect.stringContaining("child processes") },
  ]);
  expect(noted.code).toBe(0);
  expect((await runCli({}, ["validate", dir])).out).not.toContain("note");
});
