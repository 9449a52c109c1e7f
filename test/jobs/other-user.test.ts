import { afterAll, beforeAll, expect, test } from "vitest";
import { outputsOf, says, teamFolder, yaml } from "../projects/setup.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { begin, isAlive, projectOf, runTask } from "./project.ts";

// Only root can switch user, so any other runner sees the refusal instead.
const isRoot = process.platform === "linux" && process.geteuid!() === 0;
const REFUSED = /^This worker cannot run it as nobody: /;
const as = (user: string, run: string, env = {}) => ({ script: { run, user, cwd: "/" }, env });

let box: TestSignalbox;
beforeAll(async () => {
  const jobs = {
    who: as(
      "nobody",
      'echo "[\\"$(id -un) $USER $(id -G | grep -cw 0 || :)\\", \\"$SAID\\"]" > "$SIGNALBOX_OUTPUT"',
      {
        SAID: "it's $(id) `id`",
      },
    ),
    link: as("nobody", 'ln -s "$TARGET" "$SIGNALBOX_OUTPUT"', { TARGET: "{{ params.text }}" }),
    slow: as("nobody", "echo pid $$; sleep 600"),
    absent: as("signalbox-absent", "true"),
    elsewhere: as("daemon", "true"),
  };
  const runAs = { nobody: ["main", "maps"], "signalbox-absent": "main", daemon: "analytics" };
  const { elsewhere, ...allowed } = jobs;
  const files = {
    ...projectOf(allowed, { runAs }),
    "pipelines/refused.yml": projectOf({ elsewhere })["pipelines/all.yml"]!,
    "private.json": '"private"',
  };
  box = await startTestSignalbox({ files, broken: true });
});
afterAll(() => box.stop());

test("a user that is allowed only to another project is refused when the pipeline loads", () => {
  expect(box.services.project.problems.map(({ message }) => message)).toEqual([
    expect.stringMatching(/script\.user: signalbox.yml has no user "daemon".*runAs: \{ daemon: \[main\] \}/),
  ]);
});

test("a script runs as the user, with its variables whole and none of root's groups", async () => {
  expect(await runTask(box, "who")).toMatchObject(
    isRoot ? { output: ["nobody nobody 0", "it's $(id) `id`"] } : { error: expect.stringMatching(REFUSED) },
  );
});

test("the worker does not follow a link that the user left as its output", async () => {
  const { error } = await runTask(box, "link", { text: `${box.dir}/private.json` });
  expect(error).toMatch(isRoot ? /must be a plain file that nobody owns/ : REFUSED);
});

test("a cancel stops the user's processes", async () => {
  const run = await begin(box, "slow");
  if (!isRoot) return expect((await run.ended()).error).toMatch(REFUSED);
  await run.until(async () => /pid \d+/.test(await run.log().catch(() => "")), 0);
  const pid = Number(/pid (\d+)/.exec(await run.log())![1]);
  await run.cancel();
  await run.ended();
  expect(isAlive(pid)).toBe(false);
});

test("a user that the machine lacks fails the task by name", async () => {
  expect((await runTask(box, "absent")).error).toMatch(/no user "signalbox-absent"|only on Linux/);
});

test("in a deployed project the user can read its own release, and list no others", async () => {
  const script = "script: { user: nobody, run: 'if ls ..; then exit 1; fi; sh \"$PWD/bin/say.sh\"' }";
  const team = await teamFolder(box, "maps", { ...yaml("tiles", "", script), "bin/say.sh": says("read") });
  await team.deploy();
  expect((await outputsOf(box, "tiles")).only).toMatch(isRoot ? /^read$/ : REFUSED);
});
