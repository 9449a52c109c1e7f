import { messageOf } from "../../model/errors.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import { peerTemplateHint } from "../schemas/peer-keys.ts";
import type { ReportProblem } from "../source.ts";
import { parseTemplate } from "./templates.ts";
import type { Pipeline } from "../../model/pipeline.ts";

/** The names that a template may read. `true` is a value whose inside we cannot know; text says why a name is out of reach. */
export type Names = true | string | ReadonlyMap<string, Names>;

function namesOf(members: Record<string, Names>): ReadonlyMap<string, Names> {
  return new Map(Object.entries(members));
}

const VALUE = namesOf({ size: true });
const PERIOD = namesOf({ date: VALUE, start: VALUE, end: VALUE });
const PREVIOUS_RUN = namesOf({ date: VALUE, slot: VALUE, start: VALUE, end: VALUE });
const PARTITION = namesOf({ set: VALUE, key: VALUE, timezone: VALUE, values: true });
const PARENT = namesOf({ pipeline: VALUE, params: true, tasks: true });
const RUN = namesOf({ id: VALUE, pipeline: VALUE, generation: VALUE, startedBy: VALUE });
const OUTPUT = namesOf({ output: true });
export const OUTCOME = namesOf({ output: true, state: VALUE, error: VALUE });

export interface TemplateFacts {
  mayHaveSlots: boolean;
  partitioned: boolean;
  hasParent: boolean;
  hasCursor: boolean;
  /** Undefined when the parameters have mistakes of their own. */
  params: string[] | undefined;
  tasks: string[];
  vars: Names;
}

export function templateNames(facts: TemplateFacts): ReadonlyMap<string, Names> {
  const slotless =
    'This pipeline has no "schedule", "period" or "after", so its runs have no slot. Use "date".';
  return namesOf({
    date: VALUE,
    slot: facts.mayHaveSlots ? VALUE : slotless,
    period: facts.mayHaveSlots ? PERIOD : slotless,
    previous: facts.mayHaveSlots ? PERIOD : slotless,
    previousRun: facts.mayHaveSlots ? PREVIOUS_RUN : slotless,
    isLatest: VALUE,
    partition: facts.partitioned ? PARTITION : 'This pipeline has no "partitions".',
    parent: facts.hasParent ? PARENT : 'Only a pipeline that runs "after" an ad hoc one has a parent.',
    run: RUN,
    cursor: facts.hasCursor || 'This pipeline has no "cursor".',
    vars: facts.vars,
    params: facts.params ? new Map(facts.params.map((name) => [name, true])) : true,
    tasks: new Map(facts.tasks.map((name) => [name, OUTCOME])),
  });
}

/** What the runs that follow this ad hoc pipeline can read of it. */
export function parentNames({ params, tasks }: Pipeline, ended: Set<string>): Names {
  const early = (name: string): string =>
    `${name} may not have ended by then. Name it as a "task" in "after" too.`;
  const open = Object.keys(params).filter((name) => params[name]!.type !== "secret");
  return namesOf({
    pipeline: VALUE,
    params: new Map(open.map((name) => [name, true])),
    tasks: new Map(tasks.map(({ name }) => [name, ended.has(name) ? OUTPUT : early(name)])),
  });
}

function nameProblem(path: string[], names: Names): string | undefined {
  let known = names;
  for (const [depth, key] of path.entries()) {
    if (typeof known !== "object" || key === "*") break;
    const next = known.get(key);
    if (next === undefined) {
      const others = known === VALUE ? [] : [...known.keys()];
      const list = others.length > 0 && others.length <= 16 ? ` It can be ${others.join(", ")}.` : "";
      const hint = (depth === 0 && peerTemplateHint(key)) || didYouMean(key, others) || list;
      return `Unknown name "${path.slice(0, depth + 1).join(".")}".${hint}`;
    }
    known = next;
  }
  return typeof known === "string" ? known : undefined;
}

/** Reports malformed templates and unknown names anywhere in a value, and returns the variables that they read. */
export function checkTemplates(
  value: unknown,
  names: Names,
  report: ReportProblem,
  path: PropertyKey[] = [],
  only: (variable: string[], filters: string[]) => boolean = () => true,
): string[][] {
  if (typeof value === "object" && value !== null) {
    return Object.entries(value).flatMap(([key, member]) =>
      checkTemplates(member, names, report, [...path, Array.isArray(value) ? Number(key) : key], only),
    );
  }
  if (typeof value !== "string" || !value.includes("{{")) return [];
  try {
    const expressions = parseTemplate(value).filter((part) => typeof part !== "string");
    return expressions.flatMap(({ text, reads, value: { filters } }) =>
      reads.filter((variable) => {
        const problem =
          only(
            variable,
            filters.map(({ name }) => name),
          ) && nameProblem(variable, names);
        if (problem) report(path, `In {{ ${text} }}: ${problem}`);
        return !problem;
      }),
    );
  } catch (error) {
    // A call such as macros.ds_add(…) fails to parse, and the parser's reason would mislead.
    const [, expression, name = ""] = /^(\{\{ (\w+).* \}\}) cannot be read/.exec(messageOf(error)) ?? [];
    const hint = peerTemplateHint(name);
    report(path, hint ? `${expression} cannot be read.${hint}` : messageOf(error));
    return [];
  }
}
