import { Command } from "commander";
import { examine } from "../interfaces/doctor/examine.ts";
import type { Finding } from "../interfaces/doctor/finding.ts";
import { readProject } from "../built-in.ts";
import { print, table } from "../interfaces/cli/print.ts";
import { projectFolder } from "./project-folder.ts";

export function command(): Command {
  return new Command("doctor")
    .description(
      "Check the definitions, Postgres, Redis, Slack, connections, Datadog and email. Without --slack-test it changes nothing.",
    )
    .option("--json", "print JSON")
    .option("--slack-test <channel>", "also post, edit, upload and remove one of each kind of message there")
    .action(async ({ json = false, slackTest }: { json?: boolean; slackTest?: string }) => {
      const findings = await examine(process.env, await readProject(projectFolder()), slackTest);
      const failures = findings.filter(({ state }) => state === "failed").length;
      const verdict = failures === 0 ? "Nothing stands in the way." : `${failures} to mend.`;
      print(json, { ok: failures === 0, findings }, `${table(findings.flatMap(rowsOf))}\n\n${verdict}`);
      process.exitCode = failures === 0 ? 0 : 1;
    });
}

function rowsOf({ state, check, message, fix }: Finding): string[][] {
  const row = [state === "failed" ? "FAILED" : state, check, message];
  return fix ? [row, ["", "", `→ ${fix}`]] : [row];
}
