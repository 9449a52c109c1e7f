import { Command } from "commander";
import { path } from "../interfaces/cli/client.ts";
import { connect, URL_OPTION } from "../interfaces/cli/connect.ts";
import { lines, print } from "../interfaces/cli/print.ts";
import type { Plan } from "../operations/projects/proposal.ts";
import { digestOf } from "../platform/archive/archive.ts";
import { archiveOf, planText, printWarnings, readOutgoing, TAKE_OVER_OPTION } from "./outgoing.ts";
import { projectFolder } from "./project-folder.ts";

export function command(): Command {
  return new Command("diff")
    .description("Show what this folder would change on the running server, and whose pipelines that touches")
    .option("--exit-code", "exit with 2 if anything changes")
    .option(...TAKE_OVER_OPTION)
    .option("--json", "print JSON")
    .option(...URL_OPTION)
    .action(async (options: { exitCode?: boolean; takeOver?: boolean; json?: boolean; url?: string }) => {
      const dir = projectFolder();
      const api = await connect(options.url);
      const outgoing = await readOutgoing(dir, api);
      const { project, definitions, current } = outgoing;
      const plan = await api.post<Plan>(path`/v1/projects/${project}/diff`, {
        definitions,
        takeOver: options.takeOver,
      });
      const filesChanged = !!current?.files && current.files !== digestOf(await archiveOf(outgoing));
      const text = lines(
        planText(plan),
        filesChanged && `Its files differ from those of release ${current.id}.`,
      );
      printWarnings(plan);
      print(options.json, { ...plan, filesChanged }, text || "No changes.");
      if (text && options.exitCode) process.exitCode = 2;
    });
}
