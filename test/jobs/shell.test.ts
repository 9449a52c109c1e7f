import { afterAll, beforeAll, expect, test } from "vitest";
import { scriptJob } from "../../src/execution/jobs/script.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { projectOf, runTask } from "./project.ts";

const BIG = "seq 200000";

/** Each script with its whole log. */
const SUCCEEDING: Record<string, [unknown, string]> = {
  "reader-leaves": [`${BIG} | sort -n | head -1\necho next`, "1\nnext\n"],
  "endless-writer": ["yes | head -2 | wc -l", "2\n"],
  "shell-writer": ["while :; do echo y; done 2>/dev/null | head -1", "y\n"],
  substituted: [`a=$(${BIG} | head -1); b="\`${BIG} | head -1\`"; echo "$a$b"`, "11\n"],
  condition: [
    `if ${BIG} | grep -q 1; then echo found; fi\n${BIG} | head -1 && echo next`,
    "found\n1\nnext\n",
  ],
  strict: [`set -euo pipefail\nfirst() { ${BIG} | head -1; }\nfirst`, "1\n"],
  handled: ["false | cat || echo handled\nset +e\nfalse | cat\necho $?", "handled\n1\n"],
  document: [
    `cat <<EOF | tr a b # a | b\né🚲 a | $(${BIG} | head -1)\nEOF\necho 'x | y' |\n cat`,
    "é🚲 b | 1\nx | y\n",
  ],
  "not-pipes": ["case b in a|b) echo $((1|2));; esac\n! false | cat\n(echo c) 2>&1 | cat", "3\nc\n"],
  "last-status": ['false || echo "$? ${PIPESTATUS[0]}" | cat\n(exit 4) || echo $? | cat', "1 1\n4\n"],
  "job-count": ["sleep 60 & jobs -r | wc -l; kill $!", "1\n"],
  "own-wait": ['(exit 3) & wait $! || echo handled; wait; dirname "$0"', "handled\n.\n"],
  traced: ["set -x\n(echo a) | { read -r line; } 2>/dev/null", "+ echo a\n"],
  "own-trap": ["trap 'echo once' EXIT\necho a | cat", "a\nonce\n"],
  arrays: ['#!/usr/bin/env bash\nlist=(a b); [[ ${list[1]} == b ]] && echo "${#list[@]}"', "2\n"],
  node: ["#!/usr/bin/env node\nconsole.log(6 * 7)", "42\n"],
  awk: ["#!/usr/bin/awk -f\nBEGIN { print 42 }", "42\n"],
  sh: [{ run: 'false | cat; echo "$-" | tr -cd e', shell: "sh" }, "e"],
  "named-program": [{ run: "console.log(6 * 7)", shell: "node" }, "42\n"],
  "slow-reader": ["echo late > >(sleep 0.2; cat)", "late\n"],
  "own-kill": ["sleep 60 & kill $!; true & wait; echo done", "done\n"],
  "own-hard-kill": [
    "{ sleep 60 & kill -9 $!; sleep 60 & kill -HUP $!; wait; } 2>/dev/null; echo done",
    "done\n",
  ],
  alias: ["alias greet='echo hello'\ngreet", "hello\n"],
  "own-groups": ["GROUPS='north south'; echo $GROUPS", "north south\n"],
  converted: ["tr -d '\\r' < windows.sh > unix.sh; sh unix.sh", "hello\n"],
};

/** Each script with its cause. */
const FAILING: Record<string, [unknown, RegExp]> = {
  dump: ["nosuchdump | gzip > backup.gz", /line 1: nosuchdump: command not found \(exit code 127\)$/],
  "before-head": ["true\nnosuchdump | head -1", /line 2: nosuchdump: command not found/],
  "before-grep": ["nosuchdump | grep -v x", /nosuchdump: command not found/],
  "no-match": ["echo a | grep -q b", /line 1: failed: grep -q b/],
  "false-test": ["[[ -e nothing ]]", /line 1: failed: \[\[ -e nothing/],
  "too-slow": ["echo loading\ntimeout 0.01 sleep 60", /line 2: failed: timeout 0.01 sleep 60/],
  differs: ["echo comparing\necho a | diff - /dev/null > /dev/null", /line 2: failed: diff/],
  "killed-by-another": ["sh -c 'kill -9 $$' & wait", /exit code 137|SIGKILL/],
  "in-group": ["{ false; echo carried on; } | cat", /exit code 1/],
  "in-substitution": ["x=$(false; echo carried on)", /exit code 1/],
  "bash-line": ["#!/usr/bin/env bash\nnosuchdump | gzip > backup.gz", /nosuchdump: command not found/],
  "sh-line": ["#!/bin/sh\nfalse", /exit code 1/],
  "own-options": ["#!/bin/bash -u\necho $NOT_SET", /NOT_SET: unbound variable/],
  background: ["(exit 3) & sleep 0.1; true & wait", /exit code 3/],
  syntax: ["echo a | (", /syntax error/],
  "no-shell": [{ run: "true", shell: "nosuchshell" }, /nosuchshell.*not found/],
  "crlf-run": ["./windows.sh", /^\.\/windows\.sh has Windows line endings \(CRLF\)/],
  "crlf-read": ["bash windows.sh", /^windows\.sh has Windows line endings/],
  "crlf-sourced": [". ./settings.env", /^\.\/settings\.env has Windows line endings/],
  "crlf-elsewhere": ["cd tools && chmod +x job && ./job", /CRLF/],
};

let box: TestSignalbox;

beforeAll(async () => {
  const jobs = Object.fromEntries([
    ...Object.entries(SUCCEEDING).map(([name, [script]]) => [name, { script }]),
    ...Object.entries(FAILING).map(([name, [script]]) => [
      name,
      { script: typeof script === "string" ? `${script}\necho carried on` : script },
    ]),
    ["left-behind", { script: "sleep 60 &" }],
  ]);
  const windows = "#!/bin/sh\r\necho hello\r\n";
  const files = { "windows.sh": windows, "tools/job": windows, "settings.env": "BUCKET=lake\r\n" };
  box = await startTestSignalbox({ files: { ...projectOf(jobs), ...files } });
});
afterAll(() => box.stop());

test.each(Object.keys(SUCCEEDING))("a script that did its work succeeds: %s", async (name) => {
  expect(await runTask(box, name)).toMatchObject({ state: "succeeded", log: SUCCEEDING[name]![1] });
});

test.each(Object.keys(FAILING))("a script with a failing part stops there and fails: %s", async (name) => {
  const { state, error, log } = await runTask(box, name);
  expect([state, error?.split("\n")[0]]).toEqual(["failed", expect.stringMatching(FAILING[name]![1])]);
  expect(log).not.toContain("carried on");
});

test("the log says so when a script's end cuts its background work short", async () => {
  expect((await runTask(box, "left-behind")).log).toContain("still running in the background");
});

test.each(["bash -e {0}", "bash -c", "python3 -c"])("`shell: %s` is refused with the reason", (shell) => {
  expect(scriptJob.schema.safeParse({ run: "true", shell }).error?.message).toMatch(/Leave out -c and \{0\}/);
});
