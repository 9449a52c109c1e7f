import { setFlagsFromString } from "node:v8";
import { Command } from "commander";
import { type Signalbox, startSignalbox } from "../app.ts";
import { exitAnyway } from "../definitions/restraint.ts";
import { checkKeys } from "../interfaces/doctor/project.ts";
import type { Role } from "../model/duty.ts";
import { Refusal } from "../model/errors.ts";
import { didYouMean } from "../model/text/suggest.ts";
import { openLog } from "../platform/log.ts";
import { envFileChanges } from "./project-folder.ts";
import { refuseBadStart, serveUntilSignal, withAdvice } from "./serve.ts";
import { outliveStrayErrors } from "./stray-errors.ts";

const ROLES: Role[] = ["slack", "scheduler", "worker"];
const STRAY_ERROR =
  "Nothing caught this error, and work goes on. Look for what a definition file starts at its top level";

/** The server's own connections and tuning are made from these once, and half a change would be worse than none. */
const READ_AT_START = [
  /^(DATABASE_URL|REDIS_URL|HOST|PORT|LOG_LEVEL|DD_API_KEY)$/,
  /^(HTTPS?|NO)_PROXY$/i,
  /^SLACK_(BOT_TOKEN|APP_TOKEN|SIGNING_SECRET|API_URL)$/,
  /^SIGNALBOX_(DIR|ENV|CA_FILE|API_TOKEN|(PREVIOUS_)?SECRET_KEY|QUEUES|CONCURRENCY|CODE_MEMORY|LEASE|DRAIN)$/,
];

export function command(): Command {
  return new Command("start")
    .description(
      "Run in production: migrate, register the definitions and serve. Needs DATABASE_URL and REDIS_URL.",
    )
    .option("--role <roles...>", "what this process does: all, or some of slack, scheduler and worker", [
      "all",
    ])
    .option("--queues <queues>", 'the queues its worker serves (default: SIGNALBOX_QUEUES, or "default")')
    .option(
      "--forget-other-keys",
      "after a key was lost: make SIGNALBOX_SECRET_KEY the only one that a process needs",
    )
    .action(async (options: { role: string[]; queues?: string; forgetOtherKeys?: boolean }) => {
      const roles = rolesOf(options.role);
      // In place of the command line's handler, which exits: a server outlives whatever reads its output.
      for (const output of [process.stdout, process.stderr])
        output.removeAllListeners("error").on("error", () => {});
      const env = { ...process.env, ...(options.queues && { SIGNALBOX_QUEUES: options.queues }) };
      await refuseBadStart(env);
      // Left to itself, V8 lets garbage pile up to four times the live heap on a large machine. Lower than
      // this, collecting it costs a fifth of the throughput.
      setFlagsFromString("--heap-growing-percent=70");
      const log = openLog(env, process.stdout);
      const allowEnd = outliveStrayErrors(process.env.SIGNALBOX_DIR || ".", (error) => {
        // Only a server that has started knows which secrets to mask.
        starting.then(
          ({ services }) => log.error({ error: services.vault.redactor().text(error) }, STRAY_ERROR),
          () => {},
        );
      });
      const starting = startSignalbox({ env, roles, log, forgetOtherKeys: options.forgetOtherKeys });
      const app = await starting.catch(async (error: unknown) => {
        allowEnd();
        throw await withAdvice(error, env);
      });
      const { services, url } = app;
      for (const { state, message, fix } of checkKeys(env)) if (state !== "ok") log.warn(`${message} ${fix}`);
      let draining = false;
      let reloads = Promise.resolve();
      process.on("SIGHUP", () => {
        // A process on its way out must not register definitions over its successor's.
        reloads = reloads
          .then(() => (draining ? undefined : reload(app, env)))
          .catch((err: unknown) => log.error({ err }, "The reload failed"));
      });
      const served = serveUntilSignal(async (signal) => {
        draining = true;
        log.info(
          { signal },
          "Draining: running tasks may finish, and no new ones are taken. A second signal kills them",
        );
        await app.stop();
      });
      log.info({ url, roles, pipelines: services.project.pipelines.length }, "Signalbox is ready");
      await served.finally(allowEnd);
      log.info("Stopped");
      // A definition file may have left a timer or a socket open.
      exitAnyway();
    });
}

async function reload(app: Signalbox, env: NodeJS.ProcessEnv): Promise<void> {
  const { log } = app.services;
  for (const [name, value] of await envFileChanges(process.env)) {
    if (READ_AT_START.some((names) => names.test(name)))
      log.warn(`The change of ${name} in .env takes a restart`);
    else if (value !== undefined) env[name] = process.env[name] = value;
    else for (const each of [env, process.env]) delete each[name];
  }
  const { pipelines } = await app.reload();
  log.info({ pipelines: pipelines.length }, "Reloaded the project");
}

function rolesOf(typed: string[]): Role[] {
  const names = typed.flatMap((word) => word.toLowerCase().split(/[\s,]+/)).filter(Boolean);
  const known = ["all", ...ROLES];
  const unknown = names.length === 0 ? "" : names.find((name) => !known.includes(name));
  if (unknown !== undefined) {
    const hint = didYouMean(unknown, known) || ` The roles are ${known.join(", ")}.`;
    throw new Refusal("invalid", `There is no role "${unknown}".${hint}`);
  }
  return ROLES.filter((role) => names.includes(role) || names.includes("all"));
}
