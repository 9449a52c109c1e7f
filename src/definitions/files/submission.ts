// A project's definitions on their way to a server. Its code has been run by then, and only plain values travel.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { mapValues } from "../../model/group-by.ts";
import type { JobTypeOutline } from "../../model/release.ts";
import type { JobType } from "../job-type.ts";
import { type LocatedSource, type Path, sourceOf } from "../source.ts";
import { mappingOf } from "../shared/merge.ts";
import { lineInCode } from "./module-file.ts";
import type { ProjectFiles } from "./project-files.ts";
import { readYaml, type YamlDocument } from "./yaml-file.ts";

const path = z.string().min(1).max(1000);

export const submissionSchema = z.strictObject({
  texts: z
    .record(path, z.string())
    .describe("signalbox.yml and the definition files, by path. They give problems their lines"),
  pipelines: z.array(
    z.strictObject({
      file: path,
      spec: z.record(z.string(), z.unknown()).describe("As it is written in YAML"),
      code: z
        .record(z.string(), z.string())
        .default({})
        .describe("The source of each code task, for its version"),
      checks: z.int().min(0).default(0).describe("How many functions check its parameters"),
    }),
  ),
  jobTypes: z
    .array(
      z.strictObject({
        file: path,
        name: z.string().min(1),
        literal: z.union([z.literal(true), z.array(z.string())]).optional(),
        adopts: z.boolean().optional(),
        variables: z.array(z.string()).optional(),
        slackNames: z.record(z.string(), z.enum(["people", "channel"])).optional(),
        connections: z.array(z.string()).default([]),
      }),
    )
    .default([]),
});

export type Submission = z.output<typeof submissionSchema>;

export async function submissionOf(dir: string, files: ProjectFiles): Promise<Submission> {
  // One file may pass on another's pipeline or job type by exporting it again.
  const sources = [...new Map(files.sources.map((place) => [place.source, place])).values()];
  const types = [...new Map(files.jobTypes.map((place) => [place.type, place])).values()];
  const paths = new Set([files.settings ?? [], sources, types].flat().map(({ file }) => file));
  const texts: Submission["texts"] = {};
  for (const file of paths) texts[file] = new TextDecoder().decode(await readFile(join(dir, file)));
  return {
    texts,
    pipelines: sources.map(({ file, source: { spec, code, checks } }) => ({
      file,
      spec,
      code: mapValues(Object.fromEntries(code), String),
      checks: checks.length,
    })),
    jobTypes: types.map(
      ({ file, type: { name, literal, adopts, variables, slackNames, connections = {} } }) => ({
        file,
        name,
        literal,
        adopts,
        variables,
        slackNames,
        connections: Object.keys(connections),
      }),
    ),
  };
}

/** Stands for a function that only workers have. Its text is what a pipeline's version is made from. */
function absent(source = ""): () => never {
  const refuse = (): never => {
    throw new Error("A deployed project's code runs only on workers.");
  };
  return Object.assign(refuse, { toString: () => source });
}

/** Takes any settings: the deployer has checked them with the type's own schema, and the worker does so again. */
export function jobTypeOf({ connections, ...outline }: JobTypeOutline): JobType {
  const schemas = Object.fromEntries(connections.map((type) => [type, z.unknown()]));
  return { ...outline, schema: z.unknown(), connections: schemas, start: absent() };
}

/** What `readProjectFiles` would have found, with none of the project's code. */
export function filesOf({ texts, pipelines, jobTypes }: Submission): ProjectFiles {
  const problems: ProjectFiles["problems"] = [];
  const textOf = (file: string): string => (Object.hasOwn(texts, file) ? texts[file]! : "");
  const settingsFile = Object.hasOwn(texts, "signalbox.yaml") ? "signalbox.yaml" : "signalbox.yml";
  const [settings] = readYaml(textOf(settingsFile), (line, message) =>
    problems.push({ file: settingsFile, line, message, severity: "error" }),
  );
  // A file is parsed only when one of its lines is asked for.
  const parsed = new Map<string, YamlDocument[]>();
  const sources = pipelines.map(({ file, spec, code }): LocatedSource => {
    const lineOf = (at: Path): number => {
      if (!/\.ya?ml$/i.test(file)) return lineInCode(textOf(file), String(spec.name), at);
      if (!parsed.has(file))
        parsed.set(
          file,
          readYaml(textOf(file), () => {}),
        );
      return (
        parsed
          .get(file)!
          .find(({ value }) => mappingOf(value).name === spec.name)
          ?.lineOf(at) ?? 1
      );
    };
    const functions = new Map(Object.entries(code).map(([task, source]) => [task, absent(source)]));
    return { source: sourceOf(spec, functions), file, lineOf };
  });
  return {
    settings: settings && { ...settings, file: settingsFile },
    sources,
    jobTypes: jobTypes.map(({ file, ...outline }) => ({ file, type: jobTypeOf(outline) })),
    unreadable: new Set(),
    problems,
  };
}
