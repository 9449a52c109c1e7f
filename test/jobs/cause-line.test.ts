import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { fingerprintOf } from "../../src/alerts/incidents/classify.ts";
import { causeIn } from "../../src/execution/jobs/process/failure.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { projectOf, runTask } from "./project.ts";

// `source` says whether the output is a real program's (with paths changed and long stacks cut) or was written.
const PROGRAMS: { program: string; source: "run" | "written"; cause: string; output: string[] }[] =
  JSON.parse(readFileSync(new URL("fixtures/failing-programs.json", import.meta.url), "utf8"));

let box: TestSignalbox;

beforeAll(async () => {
  const replay = { script: 'cat "$FILE.log"; exit 1', env: { FILE: "{{ params.text }}" } };
  const jobs = {
    replay,
    nightly: replay,
    silent: { script: "echo loading\ntest -s trips.csv" },
    killed: { script: "echo loading lyon; kill -9 $$" },
    recovered: { script: "echo 'Error: busy'; seq 100; echo gave up at lyon; exit 1" },
    distant: { script: "echo 'Error: no depot'; seq -f '    at frame %g of a long stack' 2000; exit 1" },
  };
  const logs = PROGRAMS.map(({ output }, index) => [`${index}.log`, output.join("\n")]);
  box = await startTestSignalbox({ files: { ...projectOf(jobs), ...Object.fromEntries(logs) } });
});
afterAll(() => box.stop());

const causeOf = async (pipeline: string, params = {}) =>
  (await runTask(box, pipeline, params)).error!.split("\n")[0]!;
const textFor = (name: string) => ({ text: String(PROGRAMS.findIndex(({ program }) => program === name)) });

test.each(PROGRAMS)("the cause is the line that states the error: $program", async ({ program, cause }) => {
  expect(await causeOf("replay", textFor(program))).toMatch(new RegExp(cause));
});

test("a command that fails in silence is named, rather than what was printed before it", async () => {
  expect(await causeOf("silent")).toBe("script: line 2: failed: test -s trips.csv (exit code 1)");
});

test("a killed process is not blamed on its last line", async () => {
  expect(await causeOf("killed")).toMatch(/^The process was killed by SIGKILL/);
});

test("an error is found above a long stack, but not after much other work", async () => {
  expect(await causeOf("distant")).toBe("Error: no depot (exit code 1)");
  expect(await causeOf("recovered")).toBe("gave up at lyon (exit code 1)");
});

const NO_FILE = "rm: cannot remove 'old.tmp': No such file or directory";

test.each([
  [["loading", "ERROR: export is empty"], "ERROR: export is empty"],
  [["using the cache", "Row count too low: 3 < 100"], "Row count too low: 3 < 100"],
  [["falling back", "FATAL: no rows for today", "cleaning up"], "FATAL: no rows for today"],
  [["Upload rejected: bucket is full"], `Upload rejected: bucket is full, after: ${NO_FILE}`],
  [["cleaning up", "ERROR: the nightly load failed, see above"], NO_FILE],
  [["checking", "Validation failed: 3 trips have no depot"], "Validation failed: 3 trips have no depot"],
  [["Error on line 3"], NO_FILE],
  [["cleaning up"], NO_FILE],
])("after an error that may have been handled, %j has the cause %j", (rest, cause) => {
  expect(causeIn([NO_FILE, ...rest])?.text).toBe(cause);
});

test("two errors of one task that end in the same summary make two incidents, and a repeat makes none", async () => {
  const names = ["dbt, a database error", "dbt, a failing test", "dbt, a database error"];
  for (const name of names) await runTask(box, "nightly", textFor(name));
  const counted = () =>
    box.services.db.query(
      `select count(*)::int as runs from incidents join incident_runs on incident_id = incidents.id
       where incidents.pipeline = 'nightly' group by incidents.id order by runs`,
    );
  await expect.poll(counted).toEqual([{ runs: 1 }, { runs: 2 }]);
});

test.each([
  [
    "curl: (22) The requested URL returned error: 503",
    "curl: (22) The requested URL returned error: 404",
    false,
  ],
  [
    "The process failed without a message (exit code 2)",
    "The process failed without a message (exit code 3)",
    false,
  ],
  ["cp: cannot stat '/tmp/tmp.aXq/a.csv'", "cp: cannot stat '/tmp/tmp.Zbw/a.csv'", true],
  ["cp: cannot stat '/tmp/tmp.aXq/a.csv'", "cp: cannot stat '/tmp/tmp.aXq/b.csv'", false],
])("%j and %j share an incident: %s", (one, other, same) => {
  const run = { partition: "", params: {} };
  expect(fingerprintOf(one, run) === fingerprintOf(other, run)).toBe(same);
});
