import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import type { JobTypes } from "../compile/compile-job.ts";
import type { Project } from "../project.ts";
import { pipelineDefaults, pipelineSchema, taskDefaults, taskSchema } from "./pipeline-schema.ts";
import { connectionSchemas } from "./settings.ts";
import * as field from "./fields.ts";
import { mapValues } from "../../model/group-by.ts";

type JsonSchema = z.core.JSONSchema.BaseSchema;

function convert(schema: z.ZodType, override?: (node: JsonSchema) => void): JsonSchema {
  const {
    $schema: _,
    definitions: _json,
    ...converted
  } = z.toJSONSchema(schema, {
    io: "input",
    target: "draft-7",
    unrepresentable: "any",
    override: ({ jsonSchema }) => {
      // Defaults are held compiled, as milliseconds, which nobody could write back.
      delete jsonSchema.default;
      override?.(jsonSchema);
    },
  });
  // The only schema that refers to itself is that of any JSON value, which allows everything.
  return JSON.parse(
    JSON.stringify(converted, (key, value: unknown) => (key === "$ref" ? undefined : value)),
  ) as JsonSchema;
}

/** Where a job wants a number, a list or one of a few words, a template will do too. */
function allowTemplate(node: JsonSchema): void {
  const isNarrowed = node.enum || node.pattern || node.format;
  if (!isNarrowed && [undefined, "string", "object"].includes(node.type as string)) return;
  const { description, ...rest } = node;
  for (const key of Object.keys(node)) delete node[key];
  Object.assign(node, { description, anyOf: [rest, { type: "string", pattern: "\\{\\{" }] });
}

const ENVIRONMENTS: JsonSchema = {
  description: "SIGNALBOX_ENV picks one, and it is merged over the rest",
  type: "object",
  additionalProperties: { anyOf: [{ type: "object" }, { type: "null" }] },
};

/** Its keys, each of which may be `null` to take a default away. */
function orNull({ properties = {} }: JsonSchema): Record<string, JsonSchema> {
  return mapValues(properties as Record<string, JsonSchema>, ({ description, ...rest }) => ({
    ...(description && { description }),
    anyOf: [rest, { type: "null" }],
  }));
}

function taskDefaultsSchema(jobTypes: JobTypes): JsonSchema {
  const own = convert(taskDefaults, allowTemplate);
  const jobs = Object.fromEntries([...jobTypes.keys()].map((name) => [name, { type: "object" as const }]));
  return { ...own, description: "For each task", properties: { ...orNull(own), ...jobs } };
}

function pipelineJsonSchema(jobTypes: JobTypes): JsonSchema {
  const jobs = [...jobTypes.values()];
  const task: JsonSchema = {
    type: "object",
    properties: {
      ...orNull(convert(taskSchema, allowTemplate)),
      ...Object.fromEntries(jobs.map(({ name, schema }) => [name, convert(schema, allowTemplate)])),
    },
    additionalProperties: false,
    oneOf: jobs.map(({ name }) => ({ required: [name] })),
  };
  const own = convert(pipelineSchema, allowTemplate);
  const tasks: JsonSchema = { type: "object", minProperties: 1, additionalProperties: task };
  return {
    title: "A Signalbox pipeline",
    ...own,
    properties: {
      ...own.properties,
      name: convert(field.name),
      defaults: taskDefaultsSchema(jobTypes),
      environments: ENVIRONMENTS,
      tasks,
    },
    patternProperties: { "^x-": {} },
    required: ["name", "tasks"],
  };
}

function settingsJsonSchema({ jobTypes, settingsSchema }: Project): JsonSchema {
  const own = convert(settingsSchema);
  const forPipelines = convert(pipelineDefaults, allowTemplate);
  const defaults = {
    ...forPipelines,
    properties: { ...forPipelines.properties, tasks: taskDefaultsSchema(jobTypes) },
  };
  const connection = { anyOf: [...connectionSchemas(jobTypes).values()].map((schema) => convert(schema)) };
  return {
    title: "signalbox.yml",
    ...own,
    properties: {
      ...own.properties,
      defaults,
      environments: ENVIRONMENTS,
      connections: { type: "object", additionalProperties: connection },
    },
    patternProperties: { "^x-": {} },
  };
}

/** For editor completion, by file name. */
export function jsonSchemas(project: Project): Record<string, JsonSchema> {
  const $schema = "http://json-schema.org/draft-07/schema#";
  return {
    "pipeline.schema.json": { $schema, ...pipelineJsonSchema(project.jobTypes) },
    "signalbox.schema.json": { $schema, ...settingsJsonSchema(project) },
  };
}

export async function writeJsonSchemas(folder: string, project: Project): Promise<void> {
  await mkdir(folder, { recursive: true });
  for (const [name, schema] of Object.entries(jsonSchemas(project))) {
    await writeFile(join(folder, name), `${JSON.stringify(schema, null, 2)}\n`);
  }
}
