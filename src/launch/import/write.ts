import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { Document, isScalar, visit } from "yaml";
import { readProject } from "../../built-in.ts";
import { writeJsonSchemas } from "../../definitions/schemas/json-schema.ts";
import { errorsIn, listProblems } from "../../definitions/project.ts";
import { plural } from "../../model/text/words.ts";

/** One pipeline, as another scheduler had it. */
export interface Imported {
  /** As it is written in YAML. Keys that are undefined are left out. */
  definition: { name: string } & Record<string, unknown>;
  /** Where it came from, for the top of its file. */
  origin: string;
  /** What could not be carried over. Each is printed, and is a comment in its file. */
  notes: string[];
}

export interface Import {
  pipelines: Imported[];
  /** What could not be carried over, and belongs to no one pipeline. */
  notes: string[];
}

/** Lists of plain values and references to secrets stay on one line, and a cron is quoted, as in the docs. */
function yamlOf({ definition, origin, notes }: Imported, schema: string): string {
  const document = new Document(definition, { aliasDuplicateObjects: false, compat: "yaml-1.1" });
  visit(document, {
    Seq: (_key, list) => void (list.flow = list.items.every(isScalar)),
    Map(_key, map) {
      if (map.items.length === 1 && typeof map.get("env") === "string") map.flow = true;
    },
    Pair(_key, { key, value }) {
      if (isScalar(key) && key.value === "schedule" && isScalar(value)) value.type = "QUOTE_DOUBLE";
    },
  });
  const comments = [origin, ...notes].flatMap((text) => text.split(/[\r\n]+/)).map((line) => `# ${line}\n`);
  const body = document.toString({ lineWidth: 0 }).replace(/^( *[\w-]+: )\[ (.*) \]$/gm, "$1[$2]");
  return `# yaml-language-server: $schema=${schema}\n\n${comments.join("")}${body}`;
}

/**
 * Writes each pipeline to `pipelines/<name>.yml` in the project, and says what it did. A file or a name that is taken
 * is left alone, so an import can be run again.
 */
export async function writeImport(dir: string, { pipelines, notes }: Import): Promise<void> {
  await mkdir(join(dir, "pipelines"), { recursive: true });
  const before = await readProject(dir);
  const taken = new Set(
    [...before.written, ...before.pipelines.map(({ name }) => name)].map((name) => name.toLowerCase()),
  );
  const written = new Set<string>();
  const namesByNote = new Map<string, string[]>();
  for (const pipeline of pipelines) {
    const { name } = pipeline.definition;
    const file = join("pipelines", `${name}.yml`);
    const path = join(dir, file);
    if (taken.has(name.toLowerCase()) || existsSync(path)) {
      console.log(
        `kept  ${name}: the project has ${existsSync(path) ? file : "a pipeline of that name"} already`,
      );
      continue;
    }
    const schema = relative(dirname(path), join(dir, ".signalbox/pipeline.schema.json"));
    await writeFile(path, yamlOf(pipeline, schema), { flag: "wx" });
    console.log(`wrote ${file}`);
    written.add(file);
    for (const note of pipeline.notes) {
      if (!namesByNote.has(note)) namesByNote.set(note, []);
      namesByNote.get(note)!.push(name);
    }
  }
  const left = [...notes, ...[...namesByNote].map(([note, names]) => `${names.join(", ")}: ${note}`)];
  if (left.length > 0)
    console.log(`\nNot carried over, or to check:\n${left.map((note) => `- ${note}`).join("\n")}`);
  const after = await readProject(dir);
  await writeJsonSchemas(join(dir, ".signalbox"), after);
  const problems = after.problems.filter(({ file }) => written.has(file));
  if (problems.length > 0) console.log(`\n${listProblems(problems)}`);
  if (errorsIn(problems).length > 0) process.exitCode = 1;
  const kept = pipelines.length - written.size;
  console.log(
    `\nWrote ${plural(written.size, "pipeline")}${kept > 0 ? `, and kept ${kept} that the project had` : ""}.`,
  );
}
