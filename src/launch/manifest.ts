import { Command } from "commander";
import { featuresWith } from "../../commands/index.ts";
import { hasSettingsError } from "../definitions/files/load.ts";
import { errorsIn, listProblems } from "../definitions/project.ts";
import { Refusal } from "../model/errors.ts";
import { extensionsOf, readProject } from "../built-in.ts";
import { manifestText } from "../interfaces/slack/manifest.ts";
import { projectFolder } from "./project-folder.ts";
import { callPartitionsAfter } from "../model/partition.ts";

export function command(): Command {
  return new Command("manifest")
    .description("Print the manifest of this project's Slack app, with slack.suffix in its names")
    .option(
      "--http <url>",
      "for HTTP mode: where Slack reaches Signalbox, such as https://signalbox.example.com",
    )
    .action(async ({ http }: { http?: string }) => {
      const publicUrl = http === undefined ? undefined : publicUrlIn(http);
      const dir = projectFolder();
      const project = await readProject(dir);
      const { settings, problems } = project;
      // An app without its suffix would take over the commands of another environment.
      if (hasSettingsError(problems)) throw new Refusal("invalid", listProblems(errorsIn(problems), dir));
      callPartitionsAfter(settings.partitionSet);
      const features = await featuresWith(extensionsOf(project));
      console.log(manifestText(features, { suffix: settings.slack.suffix, publicUrl }));
    });
}

function publicUrlIn(typed: string): string {
  const url = URL.canParse(typed) ? new URL(typed) : undefined;
  if (url?.protocol === "https:" && !url.search && !url.username)
    return url.origin + url.pathname.replace(/\/slack\/events\/?$/, "");
  throw new Refusal("invalid", "--http takes a plain https address, such as https://signalbox.example.com.");
}
