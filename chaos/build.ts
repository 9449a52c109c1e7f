import { cp, readFile, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";

const ROOT = join(import.meta.dirname, "..");

/** The safeguards that can be cut out of the copy, to show that the checker notices. */
export const SAFEGUARDS = {
  "lease-check": {
    file: "src/scheduler/lease.js",
    find: /(?<=const task = )this\.#leasedTask\(batch\)/g,
    put: "batch.snapshot.task(this.delivery)",
  },
  sweep: {
    file: "src/scheduler/engine/sweep.js",
    find: /async pass\(\) \{/,
    put: "async pass() { return undefined;",
  },
  "admission-lock": {
    file: "src/scheduler/engine/transitions.js",
    find: /pg_advisory_xact_lock/,
    put: "abs",
  },
};

export type Safeguard = keyof typeof SAFEGUARDS;

/** Builds a private copy of the product in `dir`, and returns its entry point. */
export async function buildProduct(dir: string, without?: Safeguard): Promise<string> {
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
  if (without) {
    const { file, find, put } = SAFEGUARDS[without];
    const code = await readFile(join(dist, file), "utf8");
    if (!find.test(code)) throw new Error(`${file} no longer holds ${find}: update chaos/build.ts.`);
    await writeFile(join(dist, file), code.replace(find, put));
  }
  return join(dist, "src/main.js");
}
