import { existsSync } from "node:fs";
import { cp, mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { execa } from "execa";

const FOLDER = fileURLToPath(new URL("../.cache/node", import.meta.url));
const WORKERS = fileURLToPath(new URL("../peers", import.meta.url));

async function installedVersion(name: string): Promise<string | undefined> {
  const manifest = join(FOLDER, "node_modules", name, "package.json");
  if (!existsSync(manifest)) return undefined;
  return (JSON.parse(await readFile(manifest, "utf8")) as { version: string }).version;
}

/** Installs a peer's npm packages apart from ours, and returns their folder with the peers' programs copied in. */
export async function withPeerPackages(versions: Record<string, string>): Promise<string> {
  await mkdir(FOLDER, { recursive: true });
  if (!existsSync(join(FOLDER, "package.json"))) await writeFile(join(FOLDER, "package.json"), "{}");
  const missing: string[] = [];
  for (const [name, version] of Object.entries(versions))
    if ((await installedVersion(name)) !== version) missing.push(`${name}@${version}`);
  if (missing.length > 0) {
    console.error(`Installing ${missing.join(", ")} into ${FOLDER}`);
    // One of Restate's install scripts reports home, and no peer needs any.
    const options = ["--ignore-scripts", "--save-exact", "--no-audit", "--no-fund"];
    await execa("npm", ["install", "--prefix", FOLDER, ...options, ...missing]);
  }
  await cp(WORKERS, FOLDER, { recursive: true });
  return FOLDER;
}
