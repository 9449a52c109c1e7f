import type { Services } from "../../services.ts";
import { register } from "./register.ts";

/** Logs the project's problems, and registers its definitions unless newer ones are there. */
export async function registerProject(
  { engine, project, env, log }: Services,
  deployedAt: Date | undefined,
): Promise<void> {
  for (const { file, line, message, severity } of project.problems) {
    log[severity === "error" ? "error" : "warn"](`${file}:${line}: ${message}`);
  }
  const release = { project, deployedAt, label: env.SIGNALBOX_RELEASE ?? "" };
  if ((await engine.transact((batch) => register(batch, release))) !== "older") return;
  log.warn(
    "Newer definitions are registered, and stay. To roll back to these on purpose, give SIGNALBOX_RELEASE a new value.",
  );
}
