import { existsSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { execa } from "execa";

const CACHE = fileURLToPath(new URL("../../bench/.cache", import.meta.url));

/** Installs packages from conda-forge, once, into a folder of their own. Returns its `bin`. */
export async function condaEnvironment(name: string, packages: string[]): Promise<string> {
  const prefix = join(CACHE, name);
  const marker = join(prefix, ".installed");
  if (!existsSync(marker)) {
    console.error(`Installing ${name} from conda-forge into ${prefix} (needs micromamba)`);
    await rm(prefix, { recursive: true, force: true });
    await execa("micromamba", ["create", "-y", "-q", "-p", prefix, "-c", "conda-forge", ...packages]);
    await writeFile(marker, "");
  }
  return join(prefix, "bin");
}
