import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { command as init } from "../../src/launch/init.ts";
import { command as plan } from "../../src/launch/plan.ts";
import { command as validate } from "../../src/launch/validate.ts";
import { tryPipeline } from "../../src/testing.ts";
import { folderWith, yamlOf } from "./project.ts";

async function run(command: typeof init, dir: string, ...args: string[]) {
  const lines: string[] = [];
  vi.stubEnv("SIGNALBOX_DIR", dir);
  vi.spyOn(console, "log").mockImplementation((line) => lines.push(line));
  onTestFinished(() => void vi.unstubAllEnvs().restoreAllMocks());
  await command().parseAsync(args, { from: "user" });
  const code = process.exitCode ?? 0;
  process.exitCode = undefined;
  return { text: lines.join("\n"), code };
}

test("init writes a project that is valid and works, and leaves existing files alone", async () => {
  const dir = folderWith({ ".gitignore": "dist", "signalbox.yml": "admins: [U0MINE]\n" });
  expect((await run(init, dir)).text).toMatch(/kept .*signalbox.yml/);
  await run(init, dir);
  expect(readFileSync(join(dir, "signalbox.yml"), "utf8")).toBe("admins: [U0MINE]\n");
  expect(readFileSync(join(dir, ".gitignore"), "utf8")).toBe("dist\n.signalbox/\n.env\n");
  expect(await run(validate, dir, "--strict")).toEqual({
    code: 0,
    text: expect.stringContaining("5 pipelines valid"),
  });
  expect((await tryPipeline("greet", { dir })).tasks.announce!.logs).toEqual(["Good morning, Louisville"]);
});

test("validate exits with 1 on an error, and on a warning only when strict", async () => {
  const broken = folderWith({ "pipelines/a.yml": yamlOf({ a: "priority: urgent" }) });
  expect(await run(validate, broken)).toEqual({
    code: 1,
    text: expect.stringMatching(/^pipelines\/a.yml:2: priority: .*\n\n1 error\.$/),
  });
  const doubtful = folderWith({ "pipelines/a.yml": yamlOf({ a: 'schedule: "*/45 * * * *"' }) });
  expect([(await run(validate, doubtful)).code, (await run(validate, doubtful, "--strict")).code]).toEqual([
    0, 1,
  ]);
});

test("a folder that is no project does not pass for an empty one", async () => {
  await expect(run(validate, folderWith({}))).rejects.toThrow('Run "signalbox init"');
});

const PLANNED = {
  "pipelines/a.yml": yamlOf({
    hourly: "period: hour\nstart: 2030-01-01",
    daily:
      'schedule: "0 2 * * *"\ntimezone: America/New_York\nafter: { pipeline: hourly, offset: -1 }\nsla: "06:00"',
    shift: "partitions: market\nschedule: { value: shifts, before: 45m }",
    manual: "",
  }),
};

test("plan lists the slots in [from, to) and what each needs, ignoring start", async () => {
  const { text } = await run(
    plan,
    folderWith(PLANNED),
    "daily",
    "--from",
    "2027-03-15T06:00Z",
    "--to",
    "2027-03-16T06:00Z",
    "--json",
  );
  const [only, ...others] = JSON.parse(text);
  expect([only.slot, only.needs.length, others]).toEqual(["2027-03-15T06:00:00.000Z", 23, []]);
  expect(only.needs[0]).toEqual({ pipeline: "hourly", slot: "2027-03-14T05:00:00.000Z" });
});

test("plan reads dates in the pipeline's zone, and shows each deadline", async () => {
  const { text } = await run(
    plan,
    folderWith(PLANNED),
    "Daily",
    "--from",
    "2027-03-15",
    "--to",
    "2027-03-16",
  );
  expect(text.split("\n")[1]).toMatch(
    /^2027-03-15 02:00 +2027-03-15 06:00 +hourly: 23 runs, 2027-03-14 00:00 to 2027-03-14 23:00$/,
  );
});

test("plan takes a partition's values, and says what it cannot plan", async () => {
  const dir = folderWith(PLANNED);
  expect((await run(plan, dir, "shift", "--value", "shifts=06:00", "--timezone", "lisbon")).text).toMatch(
    /Europe\/Lisbon.*\n\S+ 05:15/,
  );
  await expect(run(plan, dir, "shift")).rejects.toThrow("--value shifts=");
  await expect(run(plan, dir, "manual")).rejects.toThrow("is ad hoc");
  await expect(run(plan, dir, "dayly")).rejects.toThrow('Did you mean "daily"?');
  await expect(run(plan, dir, "daily", "--from", "03/05")).rejects.toThrow("3 May or 5 Mar");
});
