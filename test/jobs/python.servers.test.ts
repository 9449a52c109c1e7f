import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ExactNumber } from "../../src/model/json.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { HOSTILE, projectOf, runTask } from "./project.ts";

const MODULE = `
import dataclasses, datetime, decimal, os, sys

@dataclasses.dataclass
class Plan:
    day: datetime.date
    cost: decimal.Decimal

def echo(text, vans):
    print("planning")
    return {"text": text, "vans": vans + 1}

async def plan(day):
    return Plan(datetime.date.fromisoformat(day), decimal.Decimal("1.10"))

def crash(token):
    try:
        {}["depot"]
    except KeyError as error:
        raise ValueError("no depot for " + token) from error

def threaded():
    import threading
    threading.Thread(target=lambda: __import__("time").sleep(0.1) or 1 / 0).start()
    return "started"

def shell_status():
    sys.exit(os.system("exit 1"))

def gives_up():
    import logging
    try:
        raise TimeoutError("slow")
    except TimeoutError:
        logging.exception("retrying")
    sys.exit("the feed has no trips")

def where():
    return [sys.prefix, os.environ["VIRTUAL_ENV"]]
`;
const PROGRAM = `import json, os, sys\njson.dump(sys.argv[1:], open(os.environ["SIGNALBOX_OUTPUT"], "w"))`;

let box: TestSignalbox;

beforeAll(async () => {
  const jobs = {
    call: { python: { call: "optimiser.run:echo", args: { text: "{{ params.text }}", vans: 2 } } },
    "big-id": { python: { call: "builtins:int", args: ["1234567890123456789"] } },
    coroutine: { python: { call: "optimiser.run:plan", args: ["{{ date }}"] } },
    crash: { python: { call: "optimiser.run:crash", args: ["{{ params.secret }}"] } },
    file: { python: { file: "program.py", args: ["{{ params.text }}", 7] } },
    flags: { python: { file: "program.py", args: { day: "{{ date }}" } } },
    venv: { python: { call: "optimiser.run:where", venv: ".venv" } },
    threaded: { python: "optimiser.run:threaded" },
    "shell-status": { python: "optimiser.run:shell_status" },
    "gives-up": { python: "optimiser.run:gives_up" },
    "no-module": { python: "optimizer.run:echo" },
    "no-interpreter": { python: { file: "program.py", interpreter: "python0" } },
  };
  box = await startTestSignalbox({
    files: { ...projectOf(jobs), "optimiser/run.py": MODULE, "program.py": PROGRAM },
  });
});
afterAll(() => box.stop());

test("a function gets its arguments unchanged, and its return value is the output", async () => {
  const task = await runTask(box, "call", { text: HOSTILE });
  expect(task).toMatchObject({ output: { text: HOSTILE, vans: 3 }, log: "planning\n" });
});

test("a coroutine is awaited, and dates, decimals and dataclasses become JSON", async () => {
  expect((await runTask(box, "coroutine")).output).toEqual({ day: "2027-02-01", cost: "1.10" });
});

test("an integer too large for JavaScript keeps every digit, as text", async () => {
  expect((await runTask(box, "big-id")).output).toEqual(new ExactNumber("1234567890123456789"));
});

test("an exception is the cause, followed by its traceback, with secrets hidden", async () => {
  const { error } = await runTask(box, "crash", { secret: "depot-token" });
  expect(error).toMatch(
    /^ValueError: no depot for \[redacted\]\nTraceback.*\n {2}File "[^/].*run\.py", line \d+, in crash/,
  );
});

test.each([
  ["threaded", /^ZeroDivisionError/],
  ["shell-status", /^The function exited with 256/],
  ["gives-up", /^the feed has no trips/],
])("a function that fails without raising is a failure, with its own cause: %s", async (name, cause) => {
  expect(await runTask(box, name)).toMatchObject({ state: "failed", error: expect.stringMatching(cause) });
});

test("a file gets a list as its arguments, and a map as options", async () => {
  expect((await runTask(box, "file", { text: HOSTILE })).output).toEqual([HOSTILE, "7"]);
  expect((await runTask(box, "flags")).output).toEqual(["--day=2027-02-01"]);
});

test("a virtual environment is used and activated", async () => {
  const venv = join(box.dir, ".venv");
  execFileSync("python3", ["-m", "venv", "--without-pip", venv]);
  expect((await runTask(box, "venv")).output).toEqual([venv, venv]);
});

test("a missing module or interpreter is named", async () => {
  expect((await runTask(box, "no-module")).error).toMatch(
    /^ModuleNotFoundError: No module named 'optimizer'/,
  );
  expect((await runTask(box, "no-interpreter")).error).toMatch(/python0: not found/);
});
