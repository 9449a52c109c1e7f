import { randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { extname } from "node:path";
import type { Jiti, ModuleCache } from "jiti";
import { locate, type PinnedModule } from "../code-location.ts";
import { forbidExit } from "../restraint.ts";
import { createPinner } from "./pin.ts";
import type { JobType } from "../job-type.ts";
import { messageOf } from "../../model/errors.ts";
import { isSource, type Path, type PipelineSource } from "../source.ts";
import { isJobType } from "../typescript-api.ts";

export interface ModuleExports {
  sources: PipelineSource[];
  jobTypes: JobType[];
}

export type ImportModule = (file: string, text: string) => Promise<ModuleExports>;

interface Loader {
  jiti: Jiti;
  evaluate(file: string, text: string): Promise<unknown>;
}

/** `texts` gains each file that is transpiled. A text that is there already is taken in place of the file's. */
async function createLoader(dir: string, api: object, texts: Map<string, string>): Promise<Loader> {
  const { createJiti } = await import("jiti");
  const settings = { moduleCache: false, interopDefault: false, virtualModules: { signalbox: api } };
  // jiti asks its disk cache before it calls `transform`, so the cache belongs to a second one.
  const transpiler = createJiti(dir, settings);
  const jiti = createJiti(dir, {
    ...settings,
    fsCache: false,
    transform({ filename = "", source, ts, async, jsx }) {
      if (!texts.has(filename)) texts.set(filename, source);
      return { code: transpiler.transform({ filename, source: texts.get(filename)!, ts, async, jsx }) };
    },
  });
  // Shared, so that a module which several files import is evaluated once.
  const cache: ModuleCache = {};
  return {
    jiti,
    async evaluate(filename, text) {
      // Node would keep a plain `.js` module for ever, and look for the package on disk.
      const options = { filename, ext: extname(filename), async: true, forceTranspile: true, cache };
      return cache[filename]?.loaded ? (cache[filename].exports as unknown) : jiti.evalModule(text, options);
    },
  };
}

function definitionsIn(exported: unknown): ModuleExports {
  const values = [...new Set([exported, ...Object.values(exported ?? {})].flat(2))];
  return { sources: values.filter(isSource), jobTypes: values.filter(isJobType) };
}

/** Loads a project's code afresh, with `api` standing for the package, so that the folder needs no `node_modules`. */
export async function createImporter(dir: string, api: object): Promise<ImportModule> {
  const texts = new Map<string, string>();
  const loader = await createLoader(dir, api, texts);
  const pin = createPinner(loader.jiti, texts);
  const id = randomUUID();
  return async (file, text) => {
    const allowExit = forbidExit();
    const found = definitionsIn(await loader.evaluate(file, text).finally(allowExit));
    const code = [
      ...found.sources.flatMap((source) => (source.code.size > 0 ? [source.code] : [])),
      ...found.jobTypes,
    ];
    if (code.length > 0) locate(code, { dir, id, module: pin(file) });
    return found;
  };
}

/** Loads a definition file once more, as it was when it was pinned. */
export async function importPinned(dir: string, api: object, module: PinnedModule): Promise<ModuleExports> {
  const { file, texts, native } = module;
  const loader = await createLoader(dir, api, new Map(Object.entries(texts)));
  const onDisk = await Promise.all(native.map((path) => readFile(path, "utf8").catch(() => undefined)));
  // Node would read the newer files, so the older texts are loaded ahead of it.
  for (const path of native.some((each, index) => texts[each] !== onDisk[index]) ? native : []) {
    if (extname(path) !== ".json") await loader.evaluate(path, texts[path]!);
    else
      createRequire(path).cache[path] = {
        loaded: true,
        exports: JSON.parse(texts[path]!) as unknown,
      } as NodeJS.Module;
  }
  return definitionsIn(await loader.evaluate(file, texts[file]!));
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
