import type { Command } from "commander";
import { connect, URL_OPTION } from "./connect.ts";
import { print, printPieces } from "./print.ts";
import type { CliVerb, VerbCall } from "./verb.ts";
import { accessVerbs } from "./verbs/access.ts";
import { alertVerbs } from "./verbs/alerts.ts";
import { controlVerbs } from "./verbs/control.ts";
import { lookVerbs } from "./verbs/look.ts";
import { projectVerbs } from "./verbs/projects.ts";
import { reportVerbs } from "./verbs/reports.ts";
import { startVerbs } from "./verbs/starting.ts";
import type { Extension } from "../extension.ts";
import { withPartitionWord } from "../../model/partition.ts";
import { scopesWith } from "../../model/permissions.ts";

const groupsWith = (extensions: Extension[]): Record<string, CliVerb[]> => ({
  "Look:": [...reportVerbs, ...lookVerbs],
  "Act:": [...startVerbs, ...controlVerbs],
  "Projects:": projectVerbs,
  "Alerts:": alertVerbs,
  ...Object.fromEntries(extensions.map(({ title, cliVerbs }) => [`${title}:`, cliVerbs])),
  "Access:": accessVerbs(scopesWith(extensions[0]?.partitionSet)),
});

/** Adds the commands that work through the HTTP API. */
export function addVerbs(program: Command, extensions: Extension[]): void {
  for (const [heading, verbs] of Object.entries(groupsWith(extensions))) {
    program.commandsGroup(heading);
    for (const verb of verbs) addVerb(program, verb);
  }
}

function addVerb(program: Command, verb: CliVerb): void {
  const command = program.command(verb.name).description(withPartitionWord(verb.summary));
  if (verb.arguments) command.arguments(withPartitionWord(verb.arguments));
  for (const [flags, help] of Object.entries(verb.options ?? {}))
    command.option(withPartitionWord(flags), withPartitionWord(help));
  if (verb.examples) {
    const lines = verb.examples.map((example) => `  signalbox ${example.replace(/^signalbox /, "")}`);
    command.addHelpText("after", `\nExamples:\n${withPartitionWord(lines.join("\n"))}`);
  }
  command
    .option("--json", "print JSON")
    .option(...URL_OPTION)
    .action(async () => {
      const options = command.opts<VerbCall["options"] & { url?: string }>();
      const result = await verb.run({ api: await connect(options.url), words: command.args, options });
      if (typeof result.text === "string") print(options.json === true, result.data, result.text);
      else if (options.json) print(true, result.data, "");
      else await printPieces(result.text);
      if (result.failed) process.exitCode = 1;
    });
}
