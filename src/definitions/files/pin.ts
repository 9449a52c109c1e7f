import { readFileSync } from "node:fs";
import { fileURLToPath, pathToFileURL } from "node:url";
import type { Jiti } from "jiti";
import type { PinnedModule } from "../code-location.ts";

const RELATIVE_IMPORT = /\b(?:from|import|require)\s*\(?\s*["'](\.\.?(?:\/[^"'\n]*)?)["']/g;
const MODULE_FILE = /\.([cm]?[jt]s|json)$/;
const TYPESCRIPT_FILE = /\.[cm]?ts$/;

/** The result gathers a file's text with those of the files that it imports. `transpiled` has the texts that were run. */
export function createPinner(
  jiti: Jiti,
  transpiled: ReadonlyMap<string, string>,
): (file: string) => PinnedModule {
  const known = new Map<string, { text: string; imports: string[] }>();

  function read(file: string): { text: string; imports: string[] } {
    if (known.has(file)) return known.get(file)!;
    const text = transpiled.get(file) ?? readFileSync(file, "utf8");
    const imports = [...text.matchAll(RELATIVE_IMPORT)].flatMap(([, specifier]) => {
      const url = jiti.esmResolve(specifier!, { parentURL: pathToFileURL(file), try: true });
      return url && MODULE_FILE.test(url) ? fileURLToPath(url) : [];
    });
    known.set(file, { text, imports });
    return { text, imports };
  }

  return (file) => {
    const pinned: PinnedModule = { file, texts: {}, native: [] };
    (function add(path: string): void {
      if (path in pinned.texts) return;
      const { text, imports } = read(path);
      pinned.texts[path] = text;
      imports.forEach(add);
      if (path !== file && !transpiled.has(path) && !TYPESCRIPT_FILE.test(path)) pinned.native.push(path);
    })(file);
    return pinned;
  };
}
