import { resolve, join } from "node:path";
import { assemble, describeAt } from "../compile/assemble.ts";
import { CODE_JOB, type JobTypes } from "../compile/compile-job.ts";
import type { JobType } from "../job-type.ts";
import { errorsIn, type ExtensionDefinitions, type Problem, type Project } from "../project.ts";
import { taskSchema } from "../schemas/pipeline-schema.ts";
import { settingsSchemaWith } from "../schemas/settings.ts";
import { jsonProblem, type LocatedSource, type PipelineSource } from "../source.ts";
import { type ProjectFiles, readProjectFiles } from "./project-files.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { MAIN, projectOf } from "../../model/release.ts";
import type { Settings } from "../../model/settings.ts";
import { hash } from "node:crypto";
import { stringifyJson } from "../../model/json.ts";
import { projectPart, withInstallation } from "../installation.ts";
import { readdir, stat } from "node:fs/promises";
import { expandReporting, readSettings } from "./read-settings.ts";
import { loadCalendars } from "../calendars.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import { located, namesInPipeline } from "../name-uses.ts";

export interface LoadOptions {
  jobTypes: JobType[];
  extensions: ExtensionDefinitions[];
  /** What a project gets from `import "signalbox"`. */
  api: () => Promise<object>;
  /** Loaded as if they were in the folder. */
  extra?: PipelineSource[];
  /** What the server has registered, of all projects. Without it, a folder that names its project may refer to anything. */
  registered?: ReadonlyMap<string, Pipeline> | undefined;
  /** Any folder may, with this. */
  offline?: boolean;
  /** For a deploy: the settings of the folder that the server was started with. */
  installation?: Settings | undefined;
  /** The value of SIGNALBOX_ENV. */
  environment?: string | undefined;
}

/** Never throws over a bad file: its problems are listed, and the pipelines that do not depend on it load. */
export async function loadProject(folder: string, options: LoadOptions): Promise<Project> {
  const dir = resolve(folder);
  return compileProject(dir, await readProjectFiles(dir, options.api), options);
}

/** Runs none of the project's code, apart from the schemas of its job types. */
export async function compileProject(
  dir: string,
  files: ProjectFiles,
  options: LoadOptions,
): Promise<Project> {
  const { problems, unreadable } = files;
  const jobTypes = registerJobTypes(options.jobTypes, files);

  const settingsSchema = await settingsSchemaWith(options.extensions);
  const environment = options.environment?.trim() ?? "";
  const { settings: ownSettings, shared, names } = readSettings(files, settingsSchema, jobTypes, environment);
  const { installation, registered } = options;
  const name = ownSettings.project ?? MAIN;
  const isInstallation = !installation || name === (installation.project ?? MAIN);
  const settings = isInstallation ? ownSettings : withInstallation(ownSettings, installation);
  const calendars = await loadCalendars(settings.calendars, (path, message) => {
    const { file = "signalbox.yml", lineOf } = files.settings ?? {};
    problems.push({ file, line: lineOf?.(path) ?? 1, message: describeAt(path, message), severity: "error" });
  });
  const settingsDamaged = hasSettingsError(problems);
  const on = options.extensions.filter(({ name }) => Reflect.get(settings, name));
  settings.partitionSet = on[0]?.partitionSet;
  const others = new Map([...(registered ?? [])].filter(([, pipeline]) => projectOf(pipeline) !== name));
  const builtIn = (await Promise.all(on.map((extension) => extension.pipelines())))
    .flat()
    .filter(({ spec }) => isInstallation && !others.has(String(spec.name)));
  // What a project adds to an extension's pipelines goes off with the extension.
  const off = options.extensions.flatMap((each) => (on.includes(each) ? [] : each.partitionSet.pipelines));

  const inMemory = (source: PipelineSource): LocatedSource => ({
    source,
    file: `(${String(source.spec.name)})`,
    lineOf: () => 1,
  });
  // One file may pass on another's pipeline by exporting it again.
  const distinct = new Map(files.sources.map((place) => [place.source, place]));
  const own = [...distinct.values(), ...(options.extra ?? []).map(inMemory)].filter(
    ({ source }) => !off.includes(String(source.spec.name)),
  );
  const replaced = new Set<unknown>([...unreadable, ...own.map(({ source }) => source.spec.name)]);
  // A project's defaults are for its own pipelines, and would change what a built-in one means.
  const builtInNames = builtIn.map(({ spec }) => spec.name);
  const expanded = own.map((place) =>
    expandReporting(
      place,
      builtInNames.includes(place.source.spec.name) ? { ...shared, defaults: {} } : shared,
      problems,
    ),
  );
  const sources = [...builtIn.filter(({ spec }) => !replaced.has(spec.name)).map(inMemory), ...expanded];

  const offline = !registered && (options.offline ?? settings.project !== undefined);
  const before = [...(registered?.values() ?? [])].filter((pipeline) => projectOf(pipeline) === name);
  const around = { settings, settingsDamaged, jobTypes, calendars, unreadable, others, offline };
  const pipelines = assemble(sources, { ...around, replaced: before }, problems);
  const written = [...new Set([...own.map(({ source }) => String(source.spec.name)), ...unreadable])];
  const code = new Map(sources.map(({ source }) => [String(source.spec.name), source.code]));
  // The last good definition of an unreadable pipeline can still be started, so the built-in checks stay in force.
  const checked = [
    ...builtIn.filter(({ spec }) => unreadable.has(String(spec.name))),
    ...sources.map(({ source }) => source),
  ];
  const checks = new Map(checked.map((source) => [String(source.spec.name), source.checks]));
  const namesInPipelines = expanded.flatMap((place) =>
    located(namesInPipeline(place.source.spec, jobTypes), place.file, (path) => place.lineOf(path)),
  );
  warnOfUnlistedTeams(expanded, settings, problems);
  if (offline)
    noteChecks(
      own.filter(({ source }) => !builtInNames.includes(source.spec.name)),
      problems,
    );
  problems.sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line);
  const extensions = on.map(({ name }) => name);
  // Switching an extension off and on again must not pass for a return to older definitions.
  const addsToExtension = ({ source }: LocatedSource): boolean =>
    options.extensions.some(({ partitionSet }) => partitionSet.pipelines.includes(String(source.spec.name)));
  const hashed = [
    ...expanded.filter((one) => !addsToExtension(one)),
    ...[...distinct.values()].filter(addsToExtension),
  ];
  return {
    name,
    hash: hashOf(hashed, ownSettings),
    written,
    dir,
    settings,
    environments: shared.environments,
    slackNames: [...names, ...namesInPipelines],
    settingsSchema,
    extensions,
    pipelines,
    jobTypes,
    code,
    checks,
    problems,
  };
}

/** Connections are left out, since a process that is restarted for a new one has no newer pipelines. */
function hashOf(places: LocatedSource[], settings: Settings): string {
  const sources = places.map(({ source }) =>
    jsonProblem(source.spec) ? "" : stringifyJson([source.spec, [...source.code.values()].map(String)]),
  );
  const shared = {
    ...projectPart(settings),
    connections: undefined,
    pools: settings.pools,
    teams: settings.teams,
  };
  return hash("sha256", stringifyJson([sources.sort(), shared]));
}

/** While this holds, `settings` has defaults in place of what could not be read. */
export function hasSettingsError(problems: Problem[]): boolean {
  return problems.some(({ file, severity }) => severity === "error" && /^signalbox\.ya?ml$/.test(file));
}

/** It works in `dev`, so a team would otherwise hear of it only at its first deploy. */
function noteChecks(places: LocatedSource[], problems: Problem[]): void {
  for (const place of places.filter(({ source }) => source.checks.length > 0)) {
    const message =
      "check: A deploy refuses it, since the server runs no deployed code. Check the parameters in the first task.";
    problems.push({ file: place.file, line: place.lineOf(["check"]), message, severity: "note" });
  }
}

/** A team need not be listed, but a misspelt one would lose its owners and its alerts without a word. */
function warnOfUnlistedTeams(places: LocatedSource[], { teams }: Settings, problems: Problem[]): void {
  for (const place of places) {
    const { team } = place.source.spec;
    const hint =
      typeof team === "string" && !Object.hasOwn(teams, team) && didYouMean(team, Object.keys(teams));
    if (!hint) continue;
    const message = `team: "${team}" is not under "teams" in signalbox.yml.${hint}`;
    problems.push({ file: place.file, line: place.lineOf(["team"]), message, severity: "warning" });
  }
}

function registerJobTypes(builtIn: JobType[], { jobTypes, problems }: ProjectFiles): JobTypes {
  const registered = new Map(builtIn.map((type) => [type.name, type]));
  for (const { type, file } of jobTypes) {
    const refuse = (message: string): void =>
      void problems.push({ file, line: 1, message, severity: "error" });
    if (typeof type.name !== "string" || typeof type.start !== "function" || !type.schema) {
      refuse('A job type needs a "name", a zod "schema" and a "start" function.');
    } else if (
      type.name === CODE_JOB ||
      type.name in taskSchema.shape ||
      (registered.get(type.name) ?? type) !== type
    ) {
      refuse(`The job type "${type.name}" needs another name: a task already has that key.`);
    } else {
      registered.set(type.name, type);
    }
  }
  return registered;
}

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
