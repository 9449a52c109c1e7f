import { existsSync } from "node:fs";
import { cp, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { execa } from "execa";

const FOLDER = fileURLToPath(new URL("../.cache/node", import.meta.url));
const WORKERS = fileURLToPath(new URL("../peers", import.meta.url));

/** Installs a peer's npm packages apart from ours, and returns their folder with the peers' programs copied in. */
export async function withPeerPackages(names: string[], version: string): Promise<string> {
  await mkdir(FOLDER, { recursive: true });
  if (!existsSync(join(FOLDER, "package.json"))) await writeFile(join(FOLDER, "package.json"), "{}");
  if (names.some((name) => !existsSync(join(FOLDER, "node_modules", name)))) {
    console.error(`Installing ${names.join(", ")} into ${FOLDER}`);
    const packages = names.map((name) => `${name}@${version}`);
    await execa("npm", ["install", "--prefix", FOLDER, "--no-audit", "--no-fund", ...packages]);
  }
  await cp(WORKERS, FOLDER, { recursive: true });
  return FOLDER;
}
