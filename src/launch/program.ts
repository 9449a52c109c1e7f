import { Command } from "commander";
import { messageOf, Refusal } from "../model/errors.ts";
import { useNetworkSettings } from "../platform/network/outbound.ts";
import { VERSION } from "../platform/version.ts";
import { loadEnvFile } from "./project-folder.ts";
import { EXTENSIONS } from "../built-in.ts";
import type { Extension } from "../interfaces/extension.ts";
import { writtenSettings } from "../interfaces/cli/written-settings.ts";
import { callPartitionsAfter } from "../model/partition.ts";

/** Commands that work on a project folder. Each brings in much of the app, so only the one typed is loaded. */
const LOCAL: Record<string, [summary: string, load: () => Promise<{ command(): Command }>]> = {
  demo: ["Try everything, with a local Slack and example pipelines", () => import("./demo.ts")],
  init: ["Write a small working project", () => import("./init.ts")],
  import: ["Write pipelines from a crontab or from Airflow", () => import("./import/index.ts")],
  dev: ["Run your project locally, reloading on change", () => import("./dev.ts")],
  validate: ["Check the definitions, offline", () => import("./validate.ts")],
  plan: ["List a pipeline's slots and what each needs, offline", () => import("./plan.ts")],
  diff: ["Compare this folder with the running server", () => import("./diff.ts")],
  deploy: ["Send this folder to the running server, as a release", () => import("./deploy.ts")],
  manifest: ["Print the manifest for your Slack app", () => import("./manifest.ts")],
  doctor: ["Check the set-up and say how to mend it", () => import("./doctor.ts")],
  start: ["Run in production, on Postgres and Redis", () => import("./start.ts")],
  watch: ["Run a command, and report it to a heartbeat", () => import("./watch.ts")],
  datadog: ["Install the Datadog dashboard and monitors", () => import("./datadog.ts")],
};

const FOOTER = `
The project folder is SIGNALBOX_DIR (default: this one), and a .env file there is read.
Commands for a server need SIGNALBOX_URL and SIGNALBOX_API_TOKEN, unless "dev" or "demo" is running here.
"signalbox help <command>" shows a command's options.`;

export async function runProgram(args: string[]): Promise<void> {
  try {
    // `watch` reads the settings once its command has started, which they must neither stop nor reach.
    if (args[0] !== "watch") {
      await loadEnvFile(process.env.SIGNALBOX_DIR ?? ".", process.env);
      useNetworkSettings(process.env);
    }
    const program = await programFor(args[0] === "help" ? args[1] : args[0]);
    await program.parseAsync(args.length > 0 ? args : ["--help"], { from: "user" });
  } catch (error) {
    const code = error instanceof Refusal ? error.code : "internal";
    if (args.includes("--json")) console.log(JSON.stringify({ error: { code, message: messageOf(error) } }));
    console.error(error instanceof Refusal ? error.message : error);
    process.exitCode = 1;
  }
}

/** The command line, with the command of that name loaded. */
export async function programFor(typed: string | undefined): Promise<Command> {
  const program = new Command("signalbox")
    .description("A pipeline scheduler and alerting hub that people run from Slack")
    .version(VERSION)
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .addHelpText("after", FOOTER)
    .commandsGroup("For a project folder:");
  for (const [name, [summary, load]] of Object.entries(LOCAL)) {
    if (name === typed) return program.addCommand((await load()).command());
    program.command(name).summary(summary);
  }
  const { addVerbs } = await import("../interfaces/cli/remote.ts");
  const extensions = await extensionsIn(process.env.SIGNALBOX_DIR ?? ".");
  callPartitionsAfter(extensions[0]?.partitionSet);
  addVerbs(program, extensions);
  return program;
}

/** Those that are on. */
async function extensionsIn(dir: string): Promise<Extension[]> {
  const names = EXTENSIONS.map(({ name }) => name);
  const written = (await writtenSettings(dir, names)) ?? {};
  if (!names.some((name) => name in written)) return EXTENSIONS;
  const { flag } = await import("../definitions/schemas/fields.ts");
  return EXTENSIONS.filter(({ name }) => flag.safeParse(written[name]).data !== false);
}
