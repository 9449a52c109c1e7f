import { execFile } from "node:child_process";
import { existsSync, lstatSync, readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import ignore, { type Ignore } from "ignore";
import { firstLine } from "../../model/text/words.ts";
import { messageOf, Refusal } from "../../model/errors.ts";

/** What a `.gitignore` nearly always lists, for a folder that has no git to ask. */
const USUALLY_IGNORED = ["node_modules/", ".venv/", "venv/", "__pycache__/", ".DS_Store"];

/** `.env`, `.env.production` and direnv's `.envrc`, at any depth, but not a template such as `.env.example`. */
export function isEnvFile(path: string): boolean {
  return /^\.env(rc|\..*|~)?$/i.test(basename(path)) && !/\.(example|sample|template)$/i.test(path);
}

/** `.signalbox` holds a local server's database and token. */
function isNeverSent(path: string): boolean {
  return path.split("/").some((name) => name === ".git" || name === ".signalbox" || isEnvFile(name));
}

function isInRepository(dir: string): boolean {
  return existsSync(join(dir, ".git")) || (dirname(dir) !== dir && isInRepository(dirname(dir)));
}

async function askGit(dir: string): Promise<string[]> {
  const args = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
  const { stdout } = await promisify(execFile)("git", args, { cwd: dir, maxBuffer: 256 * 1024 * 1024 }).catch(
    (error: { stderr?: string }) => {
      throw new Refusal(
        "invalid",
        `git cannot list the files of ${dir}: ${firstLine(error.stderr || messageOf(error))}`,
      );
    },
  );
  return stdout.split("\0").filter(Boolean);
}

/** Obeys each `.gitignore` on the way, as git would: the deepest rule that matches decides. */
function walk(dir: string, folder: string, outer: [base: string, Ignore][]): string[] {
  const own = join(dir, folder, ".gitignore");
  const rules: typeof outer = existsSync(own)
    ? [[folder, ignore().add(readFileSync(own, "utf8"))], ...outer]
    : outer;
  return readdirSync(join(dir, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = `${folder}${entry.name}${entry.isDirectory() ? "/" : ""}`;
    const verdicts = rules.map(([base, rule]) => rule.test(path.slice(base.length)));
    if (isNeverSent(path) || verdicts.find(({ ignored, unignored }) => ignored || unignored)?.ignored)
      return [];
    return entry.isDirectory() ? walk(dir, path, rules) : path;
  });
}

/** The files and links that git would track in a folder, in order, and never a `.env`. */
export async function listFiles(folder: string, also: string[] = []): Promise<string[]> {
  const dir = resolve(folder);
  const tracked = isInRepository(dir) ? await askGit(dir) : [];
  // Git lists nothing in a folder that it ignores, such as a build's output.
  const found = tracked.length > 0 ? tracked : walk(dir, "", [["", ignore().add(USUALLY_IGNORED)]]);
  const files = new Set<string>();
  for (const path of [...found, ...also].filter((each) => !isNeverSent(each))) {
    const entry = lstatSync(join(dir, path), { throwIfNoEntry: false });
    if (entry?.isFile() || entry?.isSymbolicLink()) files.add(path);
    // A submodule, or a repository inside this one.
    else if (entry?.isDirectory() && existsSync(join(dir, path, ".git")))
      for (const inner of await listFiles(join(dir, path))) files.add(join(path, inner));
  }
  return [...files].sort();
}
