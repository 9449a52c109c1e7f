import { Command } from "commander";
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
    .option("--json", "print the problems and the compiled definitions as JSON")
    .action(async (folder: string | undefined, options: { strict?: boolean; json?: boolean }) => {
      const { problems, pipelines, settings } = await readEveryEnvironment(projectFolder(folder));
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
    });
}
