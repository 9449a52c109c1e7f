import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { forEachChild, parse, type SyntaxNode } from "unbash";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { programFor } from "../../src/launch/program.ts";
import { folderWith, yamlOf } from "../definitions/project.ts";
import { runCli } from "../support/cli.ts";
import { BLOCKS, examplesIn, ROOT } from "../support/docs.ts";
import { startTestSignalbox } from "../support/signalbox.ts";

// Every `signalbox` command in a shell example is parsed by the real command line, and then run against a server
// unless it is listed here. No other program is run: it must be listed too.

const ONLY_PARSED = {
  "serve until they are stopped": ["start", "dev", "demo"],
  "reach the outside services that the example names": [
    "doctor",
    "datadog",
    "import airflow",
    "onboard-city",
  ],
  "run the reader's own program": ["watch"],
};

const NOT_RUN = {
  "install, or run this repository's scripts, which are checked to exist": ["npm", "npx", "git"],
  "need a container runtime or a cluster": ["docker", "kubectl"],
  "need the reader's own servers": ["curl", "psql", "pg_dump", "pg_restore", "createdb", "crontab"],
  "only prepare the shell": ["cd", "cp", "mkdir", "export", "openssl"],
};

const isListed = (list: Record<string, string[]>, words: string[]) =>
  Object.values(list).some((names) => names.some((name) => `${words.join(" ")} `.startsWith(`${name} `)));

/** Each command's words, with those in pipes and in `$(…)`. */
function commandsIn(node: SyntaxNode, found: string[][] = []): string[][] {
  forEachChild(node, (child) => void commandsIn(child, found));
  if (node.type === "Command" && node.name) found.push([node.name, ...node.args].map(({ value }) => value));
  return found;
}

/** Also under `npx`, `docker compose exec <service>` and `kubectl exec … --`. */
function signalboxArguments(words: string[]): string[] | undefined {
  const launcher = /^(npx |docker .* (exec|run) .*?|kubectl exec .* -- )?(?<![^ ])signalbox(?= |$)/.exec(
    words.join(" "),
  );
  return launcher ? words.slice(launcher[0].split(" ").length) : undefined;
}

async function expectToParse(args: string[]) {
  const program = await programFor(args[0] === "help" ? args[1] : args[0]);
  const disarm = (command: Command): void => {
    command.exitOverride().configureOutput({ writeOut() {}, writeErr() {} });
    if (command.commands.length === 0) command.action(() => {});
    command.commands.forEach(disarm);
  };
  disarm(program);
  const refusal = await program.parseAsync(args, { from: "user" }).then(
    () => undefined,
    (error) => (error.exitCode === 0 ? undefined : error.message),
  );
  expect(refusal, `signalbox ${args.join(" ")}`).toBeUndefined();
}

/** The pipelines that the examples name. */
const box = await startTestSignalbox({
  now: "2027-03-07T10:30:00Z",
  files: {
    "signalbox.yml": "pools: { warehouse: 2 }",
    "pipelines/named.yml": yamlOf({
      "ingest-hourly": "period: hour",
      "audience-model": "period: day",
      "viewership-report": "team: analytics\nafter: [audience-model]",
      broken: 'tasks: { work: { script: "false" } }',
      "client-export": "params: { region: { type: string } }",
      "nightly-backup": 'schedule: "0 2 * * *"\ntasks: { run: { heartbeat: { grace: 1h } } }',
    }),
  },
});
afterAll(() => box.stop());
const server = { SIGNALBOX_URL: box.url, SIGNALBOX_API_TOKEN: box.token, TZ: "UTC" };
// The runs and the incident that they name.
await box.services.db.query("alter table incidents alter id restart with 41");
await box.trigger("ingest-hourly", { slot: new Date("2027-03-06T23:00Z") });
await box.settle();
await runCli(server, "backfill audience-model yesterday --downstream --wait");
await box.trigger("broken");
await box.settle();

const { scripts } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
const crontab = BLOCKS.find(({ language }) => language === "crontab")!.code;

test.each(examplesIn("sh"))("the shell example at $where", async ({ code }) => {
  const script = parse(code);
  expect(script.errors ?? []).toEqual([]);
  const dir = folderWith({ "signalbox.yml": "project: analytics", "jobs.txt": crontab });
  process.chdir(dir);
  onTestFinished(() => process.chdir(ROOT));
  const commands = commandsIn(script);
  if (commands.some(signalboxArguments)) await runCli(server, "init");
  for (const words of commands) {
    const args = signalboxArguments(words);
    if (args) {
      await expectToParse(args);
      if (isListed(ONLY_PARSED, args)) continue;
      expect(args.join(" "), "An example that names a server belongs in ONLY_PARSED").not.toMatch(/:\/\//);
      const { code: exit, out, err } = await runCli(server, args);
      expect(exit, `${words.join(" ")}\n${out}\n${err}`).toBe(0);
      continue;
    }
    const [program, verb, name = ""] = words;
    expect(isListed(NOT_RUN, words), `Say in NOT_RUN why "${program}" cannot run here`).toBe(true);
    if (program === "npm" && verb === "run") expect(scripts).toHaveProperty([name]);
    for (const path of words.filter((word) => /^(bench|deploy|scripts)\/(?!\.)/.test(word)))
      expect(existsSync(join(ROOT, path)), path).toBe(true);
  }
});
