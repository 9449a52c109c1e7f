import { hash } from "node:crypto";
import { MAIN, projectOf } from "../../model/release.ts";
import { messageOf } from "../../model/errors.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { Problem } from "../project.ts";
import type { Settings } from "../../model/settings.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import { checkEventLoops } from "./check-event-loops.ts";
import { checkParents, checkReferences } from "./check-references.ts";
import { TimingCheck } from "./check-timing.ts";
import type { JobTypes } from "./compile-job.ts";
import { compilePipeline } from "./compile.ts";
import { cycleProblem, orderByParents } from "./graph.ts";
import { sampleWorld } from "../trial/sample-world.ts";
import type { LocatedSource, Path, ReportProblem } from "../source.ts";
import type { Calendars } from "../calendars.ts";
import { checkParentReads } from "./check-parent-reads.ts";
import { checkWaitedFor } from "./check-wait.ts";
import { resolveFormerNames } from "./former-names.ts";

export interface Surroundings {
  settings: Settings;
  /** The settings file has errors, so what it seems to lack may well be there. */
  settingsDamaged: boolean;
  jobTypes: JobTypes;
  calendars: Calendars;
  /** Pipelines that exist, in files that could not be read. */
  unreadable: ReadonlySet<string>;
  /** The pipelines of the other projects. */
  others: ReadonlyMap<string, Pipeline>;
  /** This project's, as they are registered now. */
  replaced: Pipeline[];
  /** Other projects and the installation's settings are out of sight, so what seems to be missing is only noted. */
  offline: boolean;
}

interface Candidate {
  pipeline: Pipeline | undefined;
  place: LocatedSource;
  sound: boolean;
  report: ReportProblem;
}

const MOST_PROBLEMS_IN_PIPELINE = 100;
const LEFT_TO_SERVER = '"signalbox diff" looks for it on the server.';

/** Leads with the path, as in `tasks.load.retries: It must be…`. */
export function describeAt(path: Path, message: string): string {
  const keys = path.filter((step) => typeof step === "string");
  if (message.startsWith("Unknown key")) keys.pop();
  return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
}

/** Compiles the sources and checks them against each other. Returns the sound ones, parents first. */
export function assemble(sources: LocatedSource[], around: Surroundings, problems: Problem[]): Pipeline[] {
  const candidates = new Map<string, Candidate>();
  for (const place of sources) {
    const candidate = compile(place, around, problems);
    const name = String(place.source.spec.name);
    const first = candidates.get(name);
    if (first && place.source.spec.name !== undefined) {
      candidate.report(
        ["name"],
        `"${name}" is defined twice: also at ${first.place.file}:${first.place.lineOf(["name"])}.`,
      );
      first.sound = false;
    } else if (around.others.has(name)) {
      const owner = projectOf(around.others.get(name)!);
      candidate.report(["name"], `"${name}" belongs to the project ${owner}. Choose another name.`);
    } else {
      candidates.set(name, candidate);
    }
  }

  const others = resolveFormerNames(candidates, around.others, around.replaced);
  const parentNames = ([name, { pipeline }]: readonly [string, Pick<Candidate, "pipeline">]): [
    string,
    string[],
  ] => [name, (pipeline?.after ?? []).map((parent) => parent.pipeline).filter((parent) => parent !== name)];
  const theirs = [...others].map(([name, pipeline]) => [name, { pipeline }] as const);
  const { order, cycles } = orderByParents(new Map([...candidates, ...theirs].map(parentNames)));
  for (const cycle of cycles) {
    candidates
      .get(cycle.find((name) => candidates.has(name)) ?? "")
      ?.report(["after"], cycleProblem("pipelines", cycle));
    for (const member of cycle.flatMap((name) => candidates.get(name) ?? [])) member.sound = false;
  }

  const known = [...[...candidates.values()].flatMap(({ pipeline }) => pipeline ?? []), ...others.values()];
  for (const { pipeline, report } of candidates.values()) {
    if (!pipeline) continue;
    checkWaitedFor(pipeline, known, report, (path, name, message) => {
      // Its own error is reported, and its last good definition may still be running.
      if (candidates.has(name) || around.unreadable.has(name)) return;
      if (around.offline) report(path, `"${name}" is not in this project. ${LEFT_TO_SERVER}`, "note");
      else report(path, message);
    });
  }

  const accepted = new Map<string, Pipeline>();
  const timing = new TimingCheck(sampleWorld(accepted));
  // Those with an ancestor that is out of sight, whose slots therefore cannot be worked out.
  const unchecked = new Map<string, Pipeline>();
  // For another project's pipeline: the nearest of ours above it.
  const above = new Map<string, Candidate>();
  for (const name of order) {
    const candidate = candidates.get(name);
    if (!candidate) {
      const other = others.get(name)!;
      accepted.set(name, other);
      const parents = other.after.map(({ pipeline }) => pipeline);
      const ours = parents.flatMap((parent) => candidates.get(parent) ?? above.get(parent) ?? []);
      if (!ours[0] || ours.some(({ sound }) => !sound)) continue;
      above.set(name, ours[0]);
      checkDependant(other, accepted, timing, ours[0]);
      continue;
    }
    const { pipeline, report } = candidate;
    pipeline?.after.forEach(({ pipeline: parent }, index) => {
      if (accepted.has(parent) || parent === pipeline.name) return;
      if (unchecked.has(parent)) return void unchecked.set(name, pipeline);
      if (candidates.has(parent) || around.unreadable.has(parent))
        return holdBack(candidate, ["after", index], parent);
      const hint = didYouMean(parent, order);
      if (!around.offline) return report(["after", index], `There is no pipeline "${parent}".${hint}`);
      unchecked.set(name, pipeline);
      report(["after", index], `"${parent}" is not in this project. ${LEFT_TO_SERVER}${hint}`, "note");
    });
    if (!pipeline || !candidate.sound || unchecked.has(name)) continue;
    accepted.set(pipeline.name, pipeline);
    checkParents(pipeline, accepted, report);
    checkParentReads(pipeline, accepted, around.jobTypes, report);
    if (candidate.sound) timing.check(pipeline, report);
    if (!candidate.sound) accepted.delete(pipeline.name);
  }
  checkEventLoops([...accepted.values(), ...unchecked.values()], (name) => candidates.get(name)?.report);
  return order.flatMap((name) => (candidates.get(name)?.sound && candidates.get(name)?.pipeline) || []);
}

/** Another project's pipeline must still fit its parents. If not, the fault is that of ours above it. */
function checkDependant(
  other: Pipeline,
  pipelines: ReadonlyMap<string, Pipeline>,
  timing: TimingCheck,
  ours: Candidate,
): void {
  const report: ReportProblem = (path, message, severity = "error") => {
    if (severity === "error")
      ours.report([], `It would break ${other.name}, of the project ${projectOf(other)}. ${message}`);
    else if (path.includes("sla"))
      ours.report([], `It delays ${other.name}, of the project ${projectOf(other)}. ${message}`, severity);
  };
  checkParents(other, pipelines, report);
  if (ours.sound) timing.check(other, report);
}

/** The project is part of the version, so that a pipeline which moves to another gets a definition of its own. */
function inProject(pipeline: Pipeline | undefined, project = MAIN): Pipeline | undefined {
  if (!pipeline || project === MAIN) return pipeline;
  return { ...pipeline, project, version: hash("sha256", `${project}/${pipeline.version}`).slice(0, 16) };
}

function holdBack(candidate: Candidate, path: Path, cause: string): void {
  if (candidate.sound) candidate.report(path, `It is not loaded until ${cause} is mended.`, "warning");
  candidate.sound = false;
}

function compile(place: LocatedSource, around: Surroundings, problems: Problem[]): Candidate {
  const { name } = place.source.spec;
  let count = 0;
  const report: ReportProblem = (path, message, severity = "error") => {
    // The installation's own signalbox.yml may have it.
    const lacking =
      around.offline && !around.settingsDamaged && /^signalbox\.yml has no [^"]*"[^"]*"\./.exec(message);
    if (lacking) [message, severity] = [`${lacking[0]} ${LEFT_TO_SERVER}`, "note"];
    if (severity === "error") candidate.sound = false;
    if (++count > MOST_PROBLEMS_IN_PIPELINE) return;
    const pipeline = typeof name === "string" ? name : undefined;
    const line = place.lineOf(path);
    problems.push({ file: place.file, line, message: describeAt(path, message), severity, pipeline });
  };
  const candidate: Candidate = { pipeline: undefined, place, sound: !place.damaged, report };
  try {
    candidate.pipeline =
      place.compiled ??
      inProject(
        compilePipeline(place.source, around.jobTypes, report, around.calendars),
        around.settings.project,
      );
  } catch (error) {
    // A project's own job type may throw from its schema.
    report([], messageOf(error));
  }
  const onMissing: ReportProblem = around.settingsDamaged
    ? (path) => holdBack(candidate, path, "signalbox.yml")
    : report;
  if (candidate.pipeline) checkReferences(candidate.pipeline, around.settings, around.jobTypes, onMissing);
  return candidate;
}
