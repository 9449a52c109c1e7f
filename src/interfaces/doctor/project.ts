import type { ConnectionContext } from "../../definitions/job-type.ts";
import { resolveConnection } from "../../definitions/connections.ts";
import { messageOf } from "../../model/errors.ts";
import { errorsIn, type Project } from "../../definitions/project.ts";
import { settlesWithin } from "../../platform/within.ts";
import { SecretBox } from "../../platform/secrets/box.ts";
import { Redactor } from "../../platform/secrets/redactor.ts";
import { ANSWER_WITHIN, failed, type Finding, ok, warning } from "./finding.ts";
import type { Environment } from "../../platform/environment.ts";

const SHORTEST_TOKEN = 20;

export function checkProject({ dir, problems, pipelines, settings }: Project): Finding[] {
  const errors = errorsIn(problems);
  const [first] = errors;
  const mend = `Mend it. "signalbox validate" lists every problem (${errors.length} now).`;
  const findings = [
    first
      ? failed("Definitions", `${first.file}:${first.line}: ${first.message}`, mend)
      : ok("Definitions", `${pipelines.length} pipelines load from ${dir}.`),
  ];
  if (settings.admins.length === 0) {
    const fix =
      'List your email address or Slack member id under "admins" in signalbox.yml. If this is the wrong folder, set SIGNALBOX_DIR.';
    findings.push(
      warning("Settings", "There are no admins, so nobody hears of Signalbox's own troubles.", fix),
    );
  }
  if (!settings.channels.alerts) {
    const fix = 'Add "channels: { alerts: <channel id> }" to signalbox.yml.';
    findings.push(warning("Settings", "There is no central channel for alerts.", fix));
  }
  return findings;
}

export function checkKeys(env: Environment): Finding[] {
  const findings: Finding[] = [];
  try {
    new SecretBox(env).seal("");
    findings.push(ok("Secret key", "SIGNALBOX_SECRET_KEY is set."));
  } catch (error) {
    const fix = "Give every process the same key, and keep a copy apart from your backups.";
    findings.push((env.SIGNALBOX_SECRET_KEY ? failed : warning)("Secret key", messageOf(error), fix));
  }
  const token = env.SIGNALBOX_API_TOKEN ?? "";
  if (token.length < SHORTEST_TOKEN) {
    const message = token ? "is short enough to guess" : "is not set, so only named tokens can use the API";
    findings.push(
      warning("API token", `SIGNALBOX_API_TOKEN ${message}.`, "Make one with: openssl rand -hex 32"),
    );
  }
  return findings;
}

export function checkConnections(env: Environment, { dir, settings, jobTypes }: Project): Promise<Finding[]> {
  return Promise.all(
    Object.entries(settings.connections).map(async ([name, { type }]) => {
      const check = `Connection ${name}`;
      const redactor = new Redactor();
      const prober = [...jobTypes.values()].find((job) => job.probe && job.connections?.[type]);
      const resolve: ConnectionContext["connection"] = (named) =>
        resolveConnection(settings, named, env, (secret) => redactor.hide(secret));
      try {
        const connection = await resolve(name);
        if (!prober?.probe)
          return ok(check, "Its secrets are set. This type cannot be tried without running a task.");
        const probing = prober.probe(connection, { connection: resolve, projectDir: dir });
        if (!(await settlesWithin(probing, 2 * ANSWER_WITHIN))) throw new Error("It did not answer in time.");
        return ok(check, redactor.text(await probing));
      } catch (error) {
        const fix = `Check the address and credentials under "connections: ${name}" in signalbox.yml.`;
        return failed(check, redactor.text(messageOf(error)), fix);
      }
    }),
  );
}
