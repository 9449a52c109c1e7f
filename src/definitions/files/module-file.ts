import { extname } from "node:path";
import type { ModuleCache } from "jiti";
import type { JobType } from "../job-type.ts";
import { messageOf } from "../../model/errors.ts";
import { isSource, type Path, type PipelineSource } from "../source.ts";
import { isJobType } from "../typescript-api.ts";

interface ModuleExports {
  sources: PipelineSource[];
  jobTypes: JobType[];
}

export type ImportModule = (file: string, text: string) => Promise<ModuleExports>;

/** Loads a project's code afresh, with `api` standing for the package, so that the folder needs no `node_modules`. */
export async function createImporter(dir: string, api: object): Promise<ImportModule> {
  const { createJiti } = await import("jiti");
  const jiti = createJiti(dir, {
    moduleCache: false,
    interopDefault: false,
    virtualModules: { signalbox: api },
  });
  // Shared, so that a module which several files import is evaluated once.
  const cache: ModuleCache = {};
  return async (filename, text) => {
    // Node would keep a plain `.js` module for ever, and look for the package on disk.
    const options = { filename, ext: extname(filename), async: true, forceTranspile: true, cache };
    const exported: unknown = cache[filename]?.loaded
      ? cache[filename].exports
      : await jiti.evalModule(text, options);
    const values = [...new Set([exported, ...Object.values(exported ?? {})].flat(2))];
    return { sources: values.filter(isSource), jobTypes: values.filter(isJobType) };
  };
}

/** The line of the file that an error from loading it points to, and its cause. */
export function locateError(error: unknown, file: string): { line: number; message: string } {
  const message = messageOf(error);
  const trace = `${message}\n${error instanceof Error ? error.stack : ""}`;
  const line = Number.parseInt(
    trace.split(`${file}:`).find((after, index) => index > 0 && /^\d/.test(after)) ?? "1",
    10,
  );
  return { line, message: (message.split("\n")[0] ?? "").replace(`${file}: `, "").trim() };
}

/** Code keeps no record of where a value was written, so this follows the names in the path through its text. */
export function lineInCode(text: string, pipeline: string, path: Path): number {
  const find = (word: string, from: number): number => {
    const escaped = word.replace(/[^\w]/g, "\\$&");
    const found = text.slice(from).search(new RegExp(`["'\`]${escaped}["'\`]|(?<![\\w-])${escaped}\\s*:`));
    return found < 0 ? from : from + found;
  };
  const named = text.search(new RegExp(`name:\\s*["'\`]${pipeline.replace(/[^\w]/g, "\\$&")}["'\`]`));
  let position = named < 0 ? find(pipeline, 0) : named;
  for (const [depth, step] of path.entries()) {
    if (typeof step === "string" && !(depth === 0 && step === "tasks")) position = find(step, position);
  }
  return text.slice(0, position).split("\n").length;
}
