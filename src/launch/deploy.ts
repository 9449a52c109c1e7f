import { Command } from "commander";
import { path, type Wire } from "../interfaces/cli/client.ts";
import { connect, URL_OPTION } from "../interfaces/cli/connect.ts";
import { print } from "../interfaces/cli/print.ts";
import type { ReleaseJson } from "../interfaces/http/routes/projects.ts";
import { Refusal } from "../model/errors.ts";
import type { DeployResult } from "../operations/projects/deploy.ts";
import type { Plan } from "../operations/projects/proposal.ts";
import { archiveOf, planText, printWarnings, readOutgoing, TAKE_OVER_OPTION } from "./outgoing.ts";
import { projectFolder } from "./project-folder.ts";

type Reply = Omit<DeployResult, "release"> & { release: Wire<ReleaseJson> };

interface Options {
  yes?: boolean;
  takeOver?: boolean;
  why?: string;
  json?: boolean;
  url?: string;
}

export function command(): Command {
  return new Command("deploy")
    .description(
      "Send this folder to the server as its project's next release. Exits with 1 if it is refused.",
    )
    .option("-y, --yes", "allow it to remove pipelines and to start past slots")
    .option(...TAKE_OVER_OPTION)
    .option("--why <text>", "for the list of releases, such as the commit's subject")
    .option("--json", "print JSON")
    .option(...URL_OPTION)
    .action(async ({ yes, takeOver, why, json, url }: Options) => {
      const dir = projectFolder();
      const api = await connect(url);
      const outgoing = await readOutgoing(dir, api);
      const { project, definitions, current } = outgoing;
      const at = path`/v1/projects/${project}`;
      const { files } = await api.post<{ files: string }>(`${at}/files`, await archiveOf(outgoing));
      const body = { definitions, takeOver, files, base: current?.id ?? null, yes, why };
      const send = (): Promise<Reply> =>
        api.post<Reply>(`${at}/releases`, body).catch(async (error: unknown) => {
          if (error instanceof Refusal && error.fields.yes && !json)
            print(
              false,
              undefined,
              `${planText(await api.post<Plan>(`${at}/diff`, { definitions, takeOver }))}\n`,
            );
          throw error;
        });
      let reply = await send();
      if (reply.outcome === "preparing") console.error("A worker is still running the setup.");
      while (reply.outcome === "preparing") reply = await send();
      const { outcome, release, plan } = reply;
      printWarnings(plan);
      const verdict =
        outcome === "unchanged"
          ? `No changes: ${project} stays at release ${release.id}.`
          : `Deployed ${project} as release ${release.id}.`;
      print(json, reply, `${planText(plan)}\n\n${verdict}`.trim());
    });
}
