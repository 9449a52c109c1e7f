import { setFlagsFromString } from "node:v8";
import { Command } from "commander";
import { startSignalbox } from "../app.ts";
import { checkKeys } from "../interfaces/doctor/project.ts";
import type { Role } from "../model/duty.ts";
import { Refusal } from "../model/errors.ts";
import { didYouMean } from "../model/text/suggest.ts";
import { refuseBadStart, serveUntilSignal, withAdvice } from "./serve.ts";

const ROLES: Role[] = ["slack", "scheduler", "worker"];

export function command(): Command {
  return new Command("start")
    .description(
      "Run in production: migrate, register the definitions and serve. Needs DATABASE_URL and REDIS_URL.",
    )
    .option("--role <roles...>", "what this process does: all, or some of slack, scheduler and worker", [
      "all",
    ])
    .option("--queues <queues>", 'the queues its worker serves (default: SIGNALBOX_QUEUES, or "default")')
    .action(async (options: { role: string[]; queues?: string }) => {
      const roles = rolesOf(options.role);
      const env = { ...process.env, ...(options.queues && { SIGNALBOX_QUEUES: options.queues }) };
      await refuseBadStart(env);
      // Left to itself, V8 lets garbage pile up to four times the live heap on a large machine. Lower than
      // this, collecting it costs a fifth of the throughput.
      setFlagsFromString("--heap-growing-percent=70");
      const app = await startSignalbox({ env, roles }).catch(async (error: unknown) => {
        throw await withAdvice(error, env);
      });
      const { services, url } = app;
      const { log } = services;
      for (const { state, message, fix } of checkKeys(env)) if (state !== "ok") log.warn(`${message} ${fix}`);
      process.on("SIGHUP", () => {
        app.reload().then(
          ({ pipelines }) => log.info({ pipelines: pipelines.length }, "Reloaded the project"),
          (err: unknown) => log.error({ err }, "The reload failed"),
        );
      });
      const served = serveUntilSignal(async (signal) => {
        log.info({ signal }, "Draining: running tasks may finish, and no new ones are taken");
        await app.stop();
      });
      log.info({ url, roles, pipelines: services.project.pipelines.length }, "Signalbox is ready");
      await served;
      log.info("Stopped");
      // A task's own code may have left a timer or a socket open.
      process.exit();
    });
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
