import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { MINUTE } from "../../src/model/clock.ts";
import { outputsOf, teamFolder, yaml } from "../projects/setup.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { begin, HOSTILE, isAlive, projectOf, runTask } from "./project.ts";

const SHARED = `
import os, random, tempfile
from signalbox import run
print("importing")
VERSION = 1
TENANT = os.environ.get("TENANT")
os.environ.setdefault("SETTINGS", "site.settings")
seen, unseeded, seeded = [], random.Random(), random.Random(7)
lines, folder = open("lines.txt", "rb", buffering=0), tempfile.TemporaryDirectory()
`;
const JOBS = `
import atexit, gzip, os, random, signal, subprocess, sys, threading, time
import shared, signalbox

def look():
    shared.seen.append(1)
    print("looking")
    found = {
        "parent": os.getppid(), "ownGroup": os.getpgrp() == os.getpid(), "seen": len(shared.seen), "cwd": os.getcwd(),
        "version": shared.VERSION, "tenant": shared.TENANT, "run": shared.run.id, "line": shared.lines.readline().decode(),
        "env": [os.environ.get(name) for name in ("TEXT", "LEFT", "SETTINGS")], "folder": os.path.isdir(shared.folder.name),
        "random": [random.random(), shared.unseeded.random()], "seeded": shared.seeded.random(),
    }
    os.environ["LEFT"] = "behind"
    os.chdir("/")
    return found

def untidy():
    global plain, packed
    plain, packed = open("plain.txt", "w"), gzip.open("packed.gz", "wt")
    plain.write("kept")
    packed.write("kept too")
    atexit.register(print, "at exit")
    threading.Thread(target=lambda: time.sleep(0.05) or print("thread")).start()

def crash(token):
    print(token)
    raise ValueError("no depot for " + token)

def killed():
    os.kill(os.getpid(), signal.SIGKILL)

def hang():
    signal.signal(signal.SIGTERM, lambda *_: signalbox.checkpoint.save("stopped") or print("saved"))
    with open("pids.tmp", "w") as file:
        file.write("%d %d %d" % (os.getpid(), subprocess.Popen(["sleep", "600"]).pid, os.getppid()))
    os.rename("pids.tmp", "pids-%d" % signalbox.run.id)
    time.sleep(600)

def describe():
    run = signalbox.run
    for done in range(1, 501):
        signalbox.progress(done, 500, "trips")
    return [run.pipeline, run["date"], run.params["text"], run.item, run.index, run.partition]

def resume():
    if signalbox.checkpoint.value is None:
        signalbox.checkpoint.save({"page": 12345678901234567890})
        os.kill(os.getpid(), signal.SIGKILL)
    return [signalbox.run.attempt, str(signalbox.checkpoint.value["page"])]

class NoSuchCity(signalbox.PermanentError):
    pass

def give_up():
    raise NoSuchCity("Atlantis")

if __name__ == "__main__":
    globals()[sys.argv[1]]()
`;
const CONNECTS = `
import os, socket
link = socket.create_connection(("127.0.0.1", int(os.environ["PORT"])))
def read():
    return link.recv(5).decode()
`;

let box: TestSignalbox;
const greeter = createServer((socket) => socket.on("error", () => {}).write("hello"));
const output = async (name: string, params = {}) => (await runTask(box, name, params)).output as any;

beforeAll(async () => {
  await new Promise<void>((resolve) => greeter.listen(0, "127.0.0.1", resolve));
  const PORT = String((greeter.address() as AddressInfo).port);
  const jobs: Record<string, object> = {
    look: { python: { call: "jobs:look", preload: ["shared"] }, env: { TEXT: "{{ params.text }}" } },
    bare: { python: { call: "jobs:look", preload: ["shared"] } },
    tenant: { python: { call: "jobs:look", preload: ["shared"] }, env: { TENANT: "{{ params.text }}" } },
    wide: { python: { call: "os:getppid", preload: ["decimal"] }, forEach: [1, 2, 3, 4, 5, 6] },
    connects: { python: { call: "connects:read", preload: ["connects"] }, env: { PORT } },
    missing: { python: { call: "jobs:look", preload: ["pandaz"] } },
    early: { python: { call: "jobs:look", preload: ["early"] } },
    stuck: { python: { call: "jobs:look", preload: ["stuck"] } },
  };
  for (const [mode, preload] of [["cold"], ["warm", ["shared"]]] as [string, string[]?][]) {
    const python = (name: string, more = {}) => ({ python: { call: `jobs:${name}`, preload, ...more } });
    const retried = { retries: 1, retryDelay: "1s" };
    Object.assign(jobs, {
      [`${mode}-untidy`]: python("untidy"),
      [`${mode}-crash`]: python("crash", { args: ["{{ params.secret }}"] }),
      [`${mode}-killed`]: python("killed"),
      [`${mode}-hang`]: { ...python("hang", { grace: "1s" }), timeout: "1m" },
      [`${mode}-describe`]: python("describe"),
      [`${mode}-items`]: { ...python("describe"), forEach: ["a", { id: 2 }] },
      [`${mode}-resume`]: { ...python("resume"), ...retried },
      [`${mode}-give-up`]: { python: { file: "jobs.py", args: ["give_up"], preload }, ...retried },
    });
  }
  box = await startTestSignalbox({
    files: {
      ...projectOf(jobs),
      "shared.py": SHARED,
      "jobs.py": JOBS,
      "connects.py": CONNECTS,
      "early.py": `import os\nDAY = os.environ.get("SIGNALBOX_DATE")`,
      "stuck.py": `import os, time\nopen("stuck.pid", "w").write(str(os.getpid()))\ntime.sleep(600)`,
      "lines.txt": "first\nsecond\n",
    },
  });
});
afterAll(async () => {
  greeter.close();
  await box.stop();
});

async function pidsIn(name: string): Promise<number[]> {
  const path = join(box.dir, name);
  await expect.poll(() => existsSync(path) && readFileSync(path, "utf8")).toBeTruthy();
  return readFileSync(path, "utf8").split(" ").map(Number);
}

test("tasks share their imports, and nothing else", async () => {
  const [first, second] = [await runTask(box, "look", { text: HOSTILE }), await runTask(box, "bare")];
  expect([first.log, second.log]).toEqual(["importing\nlooking\n", "looking\n"]);
  const [one, other] = [first.output, second.output] as any[];
  const { parent, cwd, seeded } = one;
  const same = { parent, cwd, seeded, ownGroup: true, seen: 1, line: "first\n", folder: true };
  expect(one).toMatchObject({ ...same, env: [HOSTILE, null, "site.settings"] });
  expect(other).toMatchObject({ ...same, env: [null, null, "site.settings"], run: one.run + 1 });
  expect(new Set([...one.random, ...other.random]).size).toBe(4);
});

test("a variable that the imports read gets a parent for each of its values", async () => {
  const found = [];
  for (const text of ["north", "south", "north"]) found.push(await output("tenant", { text }));
  expect(found.map(({ tenant }) => tenant)).toEqual(["north", "south", "north"]);
  expect(found[2].parent).toBe(found[0].parent);
});

test("tasks that start together wait for one parent", async () => {
  const parents = await output("wide");
  expect([parents.length, new Set(parents).size]).toEqual([6, 1]);
});

test("a connection that an import opened reaches no task, and the log says so", async () => {
  expect(await runTask(box, "connects")).toMatchObject({
    output: "",
    log: expect.stringMatching(/left a connection to 127\.0\.0\.1:\d+ open, so it was closed/),
  });
});

test.each([
  ["missing", /^ModuleNotFoundError: No module named 'pandaz'/],
  ["early", /^RuntimeError: SIGNALBOX_DATE is a task's own/],
])("an import that fails is the task's cause: %s", async (name, cause) => {
  expect((await runTask(box, name)).error).toMatch(cause);
});

test("a cancel stops an import that hangs", async () => {
  const run = await begin(box, "stuck");
  const [pid] = await pidsIn("stuck.pid");
  await run.cancel();
  expect((await run.ended(0)).state).toBe("cancelled");
  expect(isAlive(pid!)).toBe(false);
});

describe.each(["cold", "warm"])("%s", (mode) => {
  test("threads and exit handlers finish, and files left open are written whole", async () => {
    expect((await runTask(box, `${mode}-untidy`)).log).toMatch(/thread\nat exit\n$/);
    expect(readFileSync(join(box.dir, "plain.txt"), "utf8")).toBe("kept");
    expect(String(gunzipSync(readFileSync(join(box.dir, "packed.gz"))))).toBe("kept too");
  });

  test("an exception or a signal is the cause, and secrets are hidden", async () => {
    const { error, log } = await runTask(box, `${mode}-crash`, { secret: "depot-token" });
    expect(error).toMatch(/^ValueError: no depot for \[redacted\]\nTraceback.*\n {2}File ".*jobs\.py"/);
    expect(log).not.toContain("depot-token");
    expect((await runTask(box, `${mode}-killed`)).error).toMatch(/^The process was killed by SIGKILL/);
  });

  test("a timeout ends the whole group, after a grace in which a checkpoint can be saved", async () => {
    const run = await begin(box, `${mode}-hang`);
    const [task, helper, parent] = await pidsIn(`pids-${run.id}`);
    await box.advance(2 * MINUTE);
    expect((await run.ended(0)).error).toMatch(/timed out/i);
    expect([task, helper, parent].map((pid) => isAlive(pid!))).toEqual([false, false, true]);
    expect(await run.log()).toContain("saved\n");
  });

  test("signalbox.run describes the run, and the last progress is kept", async () => {
    expect(await runTask(box, `${mode}-describe`, { text: HOSTILE })).toMatchObject({
      output: [`${mode}-describe`, "2027-02-01", HOSTILE, null, null, null],
      progress: { done: 500, total: 500, text: "trips" },
    });
    const items = (await output(`${mode}-items`)).map((each: unknown[]) => each.slice(3, 5));
    expect(items).toEqual([
      ["a", 0],
      [{ id: 2 }, 1],
    ]);
  });

  test("a checkpoint is stored before save returns", async () => {
    expect((await (await begin(box, `${mode}-resume`)).ended(1000)).output).toEqual([
      2,
      "12345678901234567890",
    ]);
  });

  test("a PermanentError is not retried", async () => {
    expect(await (await begin(box, `${mode}-give-up`)).ended(1000)).toMatchObject({
      attempts: 1,
      error: expect.stringMatching(/^NoSuchCity: Atlantis/),
    });
  });
});

test("a parent that is killed takes its task along, and is replaced", async () => {
  const run = await begin(box, "warm-hang");
  const [task, , parent] = await pidsIn(`pids-${run.id}`);
  process.kill(parent!, "SIGKILL");
  expect((await run.ended(0)).error).toMatch(/killed by SIGKILL/);
  expect(isAlive(task!)).toBe(false);
  expect((await output("bare")).parent).not.toBe(parent);
});

test("an edit to a preloaded module takes effect", async () => {
  const before = await output("bare");
  writeFileSync(join(box.dir, "shared.py"), SHARED.replace("VERSION = 1", "VERSION = 22"));
  await expect.poll(() => isAlive(before.parent)).toBe(false);
  expect([before.version, (await output("bare")).version]).toEqual([1, 22]);
});

test("a reload gets a new parent, and an idle one exits", async () => {
  const before = await output("bare");
  await box.app.reload();
  const after = await output("bare");
  expect(after.parent).not.toBe(before.parent);
  await expect.poll(() => isAlive(before.parent)).toBe(false);
  expect(isAlive(after.parent)).toBe(true);
  await box.advance(16 * MINUTE);
  await expect.poll(() => isAlive(after.parent)).toBe(false);
});

test("a deployed project keeps its parent until its next release", async () => {
  const site = (version: number) => ({
    "site_jobs.py": `import os\ndef look():\n    return [${version}, os.getppid(), os.getcwd()]`,
  });
  const task = 'python: { call: "site_jobs:look", preload: [site_jobs] }';
  const team = await teamFolder(box, "site", yaml("site", "", task));
  const look = async () => (await outputsOf(box, "site")).only as [number, number, string];
  await team.deploy(site(1));
  const first = await look();
  expect([first[0], await look()]).toEqual([1, first]);
  await team.deploy(site(2));
  const second = await look();
  expect(second.map((each, index) => each === first[index])).toEqual([false, false, false]);
  await box.advance(16 * MINUTE);
  await expect.poll(() => isAlive(first[1])).toBe(false);
});
