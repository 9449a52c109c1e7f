import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import type { JobType } from "../job-type.ts";
import { messageOf } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import { type Problem, errorsIn } from "../project.ts";
import { createImporter, type ImportModule, lineInCode, locateError } from "./module-file.ts";
import { isMapping, type LocatedSource, type Path, sourceOf } from "../source.ts";
import { readYaml, type YamlDocument } from "./yaml-file.ts";

export interface ProjectFiles {
  settings: (YamlDocument & { file: string }) | undefined;
  sources: LocatedSource[];
  jobTypes: { type: JobType; file: string }[];
  /** Pipelines that are named in files which could not be read. */
  unreadable: Set<string>;
  problems: Problem[];
}

const SETTINGS_FILES = ["signalbox.yml", "signalbox.yaml"];
const YAML_FILE = /\.ya?ml$/i;
const CODE_FILE = /(?<!\.(d|test|spec))\.m?[jt]s$/i;
const SKIPPED = /^([._#]|node_modules$)/;
const DEEPEST_FOLDER = 16;

/** Reads everything in a project folder, checking nothing but syntax. `api` gives what `import "signalbox"` means. */
export async function readProjectFiles(dir: string, api: () => Promise<object>): Promise<ProjectFiles> {
  const found: ProjectFiles = {
    settings: undefined,
    sources: [],
    jobTypes: [],
    unreadable: new Set(),
    problems: [],
  };
  let importer: ImportModule | undefined;

  async function read(file: string): Promise<void> {
    const complain = (line: number, message: string, severity: Problem["severity"] = "error"): void =>
      void found.problems.push({ file, line, message, severity });
    const problemsBefore = found.problems.length;
    let text = "";
    try {
      text = await readText(join(dir, file));
      if (text.trim() === "") {
        complain(1, "The file is empty.", "warning");
      } else if (SETTINGS_FILES.includes(file)) {
        const [document, second] = readYaml(text, complain);
        if (second || found.settings)
          complain(second?.lineOf([]) ?? 1, "The settings must be one document in one file.");
        found.settings ??= document && { ...document, file };
      } else if (YAML_FILE.test(file)) {
        for (const { value, ...place } of readYaml(text, complain)) {
          if (isMapping(value)) found.sources.push({ source: sourceOf(value), file, ...place });
          else
            complain(
              place.lineOf([]),
              'A pipeline is a mapping with "name" and "tasks". Put a line of "---" between several.',
            );
        }
      } else {
        importer ??= await createImporter(dir, await api());
        const { sources, jobTypes } = await importer(join(dir, file), text);
        for (const source of sources) {
          const lineOf = (path: Path): number => lineInCode(text, String(source.spec.name), path);
          found.sources.push({ source, file, lineOf });
        }
        found.jobTypes.push(...jobTypes.map((type) => ({ type, file })));
        if (sources.length === 0 && /^(const \w+ = )?pipeline\(/m.test(text)) {
          complain(
            1,
            'It defines a pipeline but exports none. Write "export default pipeline(…)".',
            "warning",
          );
        }
      }
    } catch (error) {
      const { line, message } = locateError(error, join(dir, file));
      complain(line, message);
    }
    if (errorsIn(found.problems.slice(problemsBefore)).length === 0) return;
    for (const [, name = ""] of text.matchAll(/\bname: *["']?([\w.-]+)/g)) found.unreadable.add(name);
  }

  async function readFolder(folder: string, wanted: (name: string) => boolean): Promise<void> {
    try {
      const entries = await readdir(join(dir, folder), { withFileTypes: true });
      for (const entry of entries
        .filter(({ name }) => wanted(name))
        .sort((a, b) => (a.name < b.name ? -1 : 1))) {
        const path = folder ? `${folder}/${entry.name}` : entry.name;
        if (YAML_FILE.test(path) || CODE_FILE.test(path)) await read(path);
        else if (path.split("/").length > DEEPEST_FOLDER)
          throw new Error("its folders are nested too deeply");
        else if ((entry.isSymbolicLink() ? await stat(join(dir, path)) : entry).isDirectory()) {
          await readFolder(path, (name) => !SKIPPED.test(name));
        }
      }
    } catch (error) {
      const message = `It cannot be read: ${messageOf(error)}.`;
      found.problems.push({ file: folder || ".", line: 1, message, severity: "error" });
    }
  }

  await readFolder("", (name) => name === "pipelines" || SETTINGS_FILES.includes(name));
  return found;
}

async function readText(path: string): Promise<string> {
  if ((await stat(path)).size > LIMITS.definitionBytes) {
    throw new Error(`The file is larger than ${LIMITS.definitionBytes / 1024 / 1024} MiB.`);
  }
  const bytes = await readFile(path);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error("The file is not UTF-8 text. Save it as UTF-8.");
  }
}
