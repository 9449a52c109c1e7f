import { messageOf } from "../../model/errors.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { Problem } from "../project.ts";
import type { Settings } from "../../model/settings.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import { checkParents, checkReferences } from "./check-references.ts";
import { TimingCheck } from "./check-timing.ts";
import type { JobTypes } from "./compile-job.ts";
import { compilePipeline } from "./compile.ts";
import { cycleProblem, orderByParents } from "./graph.ts";
import { sampleWorld } from "../trial/sample-world.ts";
import type { LocatedSource, Path, ReportProblem } from "../source.ts";

export interface Surroundings {
  settings: Settings;
  /** The settings file has errors, so what it seems to lack may well be there. */
  settingsDamaged: boolean;
  jobTypes: JobTypes;
  /** Pipelines that exist, in files that could not be read. */
  unreadable: ReadonlySet<string>;
}

interface Candidate {
  pipeline: Pipeline | undefined;
  place: LocatedSource;
  sound: boolean;
  report: ReportProblem;
}

const MOST_PROBLEMS_IN_PIPELINE = 100;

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
    } else {
      candidates.set(name, candidate);
    }
  }

  const parentNames = ([name, { pipeline }]: [string, Candidate]): [string, string[]] => [
    name,
    (pipeline?.after ?? []).map((parent) => parent.pipeline).filter((parent) => parent !== name),
  ];
  const { order, cycles } = orderByParents(new Map([...candidates].map(parentNames)));
  for (const cycle of cycles) {
    candidates.get(cycle[0] ?? "")?.report(["after"], cycleProblem("pipelines", cycle));
    for (const member of cycle.flatMap((name) => candidates.get(name) ?? [])) member.sound = false;
  }

  const accepted = new Map<string, Pipeline>();
  const timing = new TimingCheck(sampleWorld(accepted));
  for (const candidate of order.flatMap((name) => candidates.get(name) ?? [])) {
    const { pipeline, report } = candidate;
    pipeline?.after.forEach(({ pipeline: parent }, index) => {
      if (accepted.has(parent) || parent === pipeline.name) return;
      if (candidates.has(parent) || around.unreadable.has(parent))
        holdBack(candidate, ["after", index], parent);
      else
        report(["after", index], `There is no pipeline "${parent}".${didYouMean(parent, candidates.keys())}`);
    });
    if (!pipeline || !candidate.sound) continue;
    accepted.set(pipeline.name, pipeline);
    checkParents(pipeline, accepted, report);
    if (candidate.sound) timing.check(pipeline, report);
    if (!candidate.sound) accepted.delete(pipeline.name);
  }
  return [...accepted.values()];
}

function holdBack(candidate: Candidate, path: Path, cause: string): void {
  if (candidate.sound) candidate.report(path, `It is not loaded until ${cause} is mended.`, "warning");
  candidate.sound = false;
}

function compile(place: LocatedSource, around: Surroundings, problems: Problem[]): Candidate {
  const { name } = place.source.spec;
  let count = 0;
  const report: ReportProblem = (path, message, severity = "error") => {
    if (severity === "error") candidate.sound = false;
    if (++count > MOST_PROBLEMS_IN_PIPELINE) return;
    const pipeline = typeof name === "string" ? name : undefined;
    const line = place.lineOf(path);
    problems.push({ file: place.file, line, message: describeAt(path, message), severity, pipeline });
  };
  const candidate: Candidate = { pipeline: undefined, place, sound: !place.damaged, report };
  try {
    candidate.pipeline = compilePipeline(place.source, around.jobTypes, report);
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
