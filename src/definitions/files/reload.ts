import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { errorsIn } from "../problems.ts";
import type { Project } from "../project.ts";
import { hasSettingsError } from "./load.ts";

/** While a file is broken, the pipelines that are missing keep the definition and code that they had. */
export function keepLastGood(before: Project, loaded: Project): Project {
  if (hasSettingsError(loaded.problems)) return { ...before, problems: loaded.problems };
  if (loaded.extensions.join() !== before.extensions.join()) {
    const message =
      "An extension was switched on or off, which takes a restart. Until then nothing is reloaded.";
    return { ...before, problems: [{ file: "signalbox.yml", line: 1, message, severity: "error" }] };
  }
  if (errorsIn(loaded.problems).length === 0) return loaded;
  const names = new Set(loaded.pipelines.map(({ name }) => name));
  const kept = before.pipelines.filter(({ name }) => !names.has(name));
  return {
    ...loaded,
    pipelines: [...loaded.pipelines, ...kept],
    jobTypes: new Map([...before.jobTypes, ...loaded.jobTypes]),
    code: new Map([...loaded.code, ...[...before.code].filter(([name]) => !names.has(name))]),
    checks: new Map([...loaded.checks, ...[...before.checks].filter(([name]) => !names.has(name))]),
  };
}

/** When the definitions last changed on disk. Folders count, so that deleting a file does too. */
export async function lastChanged(dir: string): Promise<Date> {
  const inside = await readdir(join(dir, "pipelines"), { recursive: true }).catch(() => []);
  const paths = ["signalbox.yml", "pipelines", ...inside.map((name) => join("pipelines", name))];
  const times = await Promise.all(
    paths.map((path) =>
      stat(join(dir, path)).then(
        (file) => file.mtimeMs,
        () => 0,
      ),
    ),
  );
  return new Date(times.reduce((latest, time) => Math.max(latest, time), 0));
}
