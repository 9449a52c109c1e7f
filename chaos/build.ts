import { cp, readFile, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { type Safeguard, SAFEGUARDS } from "./safeguards.ts";

const ROOT = join(import.meta.dirname, "..");

/** Builds a private copy of the product in `dir`, and returns its entry point. */
export async function buildProduct(dir: string, without: Safeguard[]): Promise<string> {
  const dist = join(dir, "dist");
  await execa("tsc", ["--noCheck", "--declaration", "false", "--outDir", dist], {
    cwd: ROOT,
    preferLocal: true,
  });
  await cp(join(ROOT, "src"), join(dist, "src"), {
    recursive: true,
    filter: (path) => !path.endsWith(".ts"),
  });
  await cp(join(ROOT, "package.json"), join(dir, "package.json"));
  await symlink(join(ROOT, "node_modules"), join(dir, "node_modules"));
  // Every pattern is tried in every build, so that the change which outdates one is the change that fails.
  for (const [name, { cuts }] of Object.entries(SAFEGUARDS)) {
    for (const [file, find, put] of cuts) {
      const path = join(dist, "src", file);
      const code = await readFile(path, "utf8").catch(() => "");
      if (code.search(find) < 0)
        throw new Error(`${file} no longer holds ${find}. Update "${name}" in chaos/safeguards.ts.`);
      if (without.includes(name as Safeguard)) await writeFile(path, code.replace(find, put));
    }
  }
  return join(dist, "src/main.js");
}
