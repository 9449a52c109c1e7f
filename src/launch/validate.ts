import { Command, Option } from "commander";
import { errorsIn, listProblems } from "../definitions/project.ts";
import { readEveryEnvironment } from "../built-in.ts";
import { print } from "../interfaces/cli/print.ts";
import { projectFolder } from "./project-folder.ts";
import { plural } from "../model/text/words.ts";

export function command(): Command {
  return new Command("validate")
    .description("Check the definitions, offline. Exits with 1 if there is an error.")
    .argument("[folder]", "the project folder (default: SIGNALBOX_DIR, or this one)")
    .option("--strict", "exit with 1 on a warning too")
    .addOption(
      new Option("--since <release>", "also note the lines whose meaning has changed since then").choices([
        "0.1",
        "0.1.0",
      ]),
    )
    .option("--json", "print the problems and the compiled definitions as JSON")
    .action(
      async (folder: string | undefined, options: { strict?: boolean; since?: string; json?: boolean }) => {
        const project = await readEveryEnvironment(projectFolder(folder));
        const { problems, pipelines, settings } = project;
        if (options.since) {
          const { changedMeanings } = await import("./changed-meanings.ts");
          problems.push(...(await changedMeanings(project)));
          problems.sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line);
        }
        const errors = errorsIn(problems).length;
        const warnings = problems.filter(({ severity }) => severity === "warning").length;
        const verdict =
          errors > 0
            ? plural(errors, "error")
            : `${plural(pipelines.length, "pipeline")} valid, built-in ones included`;
        const summary = warnings > 0 ? `${verdict}; ${plural(warnings, "warning")}.` : `${verdict}.`;
        const text = `${listProblems(problems, folder)}\n\n${summary}`.trim();
        print(options.json, { problems, settings, pipelines }, text);
        if (errors > 0 || (options.strict && warnings > 0)) process.exitCode = 1;
      },
    );
}
