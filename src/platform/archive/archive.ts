// A release's files, as a gzipped tar archive.
import { hash } from "node:crypto";
import type { EventEmitter } from "node:events";
import { mkdir, symlink } from "node:fs/promises";
import { lstatSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { PackSync, Parser, type ReadEntry, Unpack } from "tar";
import { messageOf, Refusal } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import { count } from "../../model/text/words.ts";
import { isEnvFile } from "./list-files.ts";

const MiB = 1024 * 1024;
/** A header, a long name and padding. */
const BYTES_PER_ENTRY = 2048;
/** What Linux follows before it gives up. */
const MOST_LINKS_FOLLOWED = 40;
/** Files that cannot be compressed grow a little when they are packed. */
export const ARCHIVE_BYTES = LIMITS.releaseBytes + 2 * MiB;

export function digestOf(archive: Uint8Array): string {
  return hash("sha256", archive);
}

function tooLarge(detail = ""): Refusal {
  const limit = `${LIMITS.releaseBytes / MiB} MiB in ${count(LIMITS.filesInRelease)} files`;
  return new Refusal("too_large", `A release may unpack to ${limit} at most.${detail}`);
}

/** The same files give the same bytes, whoever owns them and whenever they were written. */
export async function pack(dir: string, paths: string[]): Promise<Buffer> {
  const sizes = paths.map((path) => ({ path, size: lstatSync(join(dir, path)).size }));
  const total = sizes.reduce((sum, { size }) => sum + size, 0);
  if (total > LIMITS.releaseBytes || paths.length > LIMITS.filesInRelease) {
    const inMiB = (bytes: number): string => `${(bytes / MiB).toFixed(1)} MiB`;
    const largest = sizes.sort((a, b) => b.size - a.size).slice(0, 3);
    throw tooLarge(
      ` This one is too large: ${inMiB(total)} in ${count(paths.length)} files. The largest are ${largest
        .map(({ path, size }) => `${path} (${inMiB(size)})`)
        .join(", ")}. List what tasks do not need in .gitignore.`,
    );
  }
  const chunks: Buffer[] = [];
  const tar = new PackSync({ cwd: dir, portable: true, noMtime: true, noDirRecurse: true, strict: true });
  tar.on("data", (chunk) => chunks.push(chunk));
  for (const path of paths) tar.add(path);
  tar.end();
  return promisify(gzip)(Buffer.concat(chunks));
}

async function decompress(archive: Uint8Array): Promise<Buffer> {
  const maxOutputLength = LIMITS.releaseBytes + LIMITS.filesInRelease * BYTES_PER_ENTRY;
  const tar = await promisify(gunzip)(archive, { maxOutputLength, chunkSize: MiB }).catch(
    (error: unknown) => {
      throw error instanceof RangeError ? tooLarge() : unreadable(error);
    },
  );
  // The library would unpack a second layer by itself, past the limit.
  if (tar[0] === 0x1f && tar[1] === 0x8b) throw unreadable("it is compressed twice");
  return tar;
}

function unreadable(cause: unknown): Refusal {
  return new Refusal("invalid", `The files are not a gzipped tar archive: ${messageOf(cause)}.`);
}

const PLAIN_TAR = { strict: true, brotli: false, zstd: false };

type Entry = Pick<ReadEntry, "path" | "type" | "size" | "linkpath">;

/** The library goes on after an error, and may report several. */
function feed(parser: Parser, tar: Buffer, last: "end" | "close"): Promise<void> {
  return new Promise((resolve, reject) => {
    (parser as EventEmitter).on("error", reject).on(last, resolve);
    parser.end(tar);
  });
}

async function entriesOf(tar: Buffer): Promise<Entry[]> {
  const entries: Entry[] = [];
  const note = (entry: ReadEntry): void => {
    const { path, type, size, linkpath } = entry;
    entries.push({ path, type, size, linkpath });
    entry.resume();
  };
  const parser = new Parser({ ...PLAIN_TAR, onReadEntry: note }).on("ignoredEntry", note);
  await feed(parser, tar, "end").catch((error: unknown) => {
    throw unreadable(error);
  });
  return entries;
}

function stepsOf(path: string): string[] {
  return path.split("/").filter((step) => step !== "" && step !== ".");
}

/** Follows links as the system would, since `a/..` is not where it seems to be when `a` is a link. */
function leavesFolder(path: string, links: ReadonlyMap<string, string>): boolean {
  const [reached, ahead]: [string[], string[]] = [[], stepsOf(path)];
  let followed = 0;
  for (let step = ahead.shift(); step !== undefined; step = ahead.shift()) {
    if (step === "..") {
      if (reached.pop() === undefined) return true;
      continue;
    }
    const target = links.get([...reached, step].join("/"));
    if (target === undefined) reached.push(step);
    else if (target.startsWith("/") || ++followed > MOST_LINKS_FOLLOWED) return true;
    else ahead.unshift(...stepsOf(target));
  }
  return false;
}

/** Refuses an archive that is too large, holds anything but files, folders and links, or reaches outside its folder. */
export async function checkArchive(archive: Uint8Array): Promise<void> {
  const entries = await entriesOf(await decompress(archive));
  const total = entries.reduce((sum, { size }) => sum + size, 0);
  if (total > LIMITS.releaseBytes || entries.length > LIMITS.filesInRelease) throw tooLarge();
  const normal = (path = ""): string => stepsOf(path).join("/");
  const links = new Map(
    entries.flatMap(({ type, path, linkpath = "" }) =>
      type === "SymbolicLink" ? [[normal(path), linkpath]] : [],
    ),
  );
  const seen = new Map<string, Entry["type"]>();
  for (const { path, type, linkpath } of entries) {
    const refuse = (problem: string): never => {
      throw new Refusal("invalid", `${JSON.stringify(path)} cannot be part of a release: ${problem}.`);
    };
    const steps = stepsOf(path);
    if (path.startsWith("/") || steps.includes("..")) refuse("its path leaves the project's folder");
    if (steps.some((_, depth) => depth > 0 && links.has(steps.slice(0, depth).join("/"))))
      refuse("its path goes through a link");
    if (seen.has(normal(path))) refuse("it is there twice");
    if (type !== "Directory" && isEnvFile(path)) refuse("it may hold secrets");
    if (type === "SymbolicLink") {
      if (leavesFolder(path, links))
        refuse(
          `it is a link to ${JSON.stringify(linkpath)}, which leaves the project's folder or goes in a circle`,
        );
    } else if (type === "Link") {
      if (linkpath?.startsWith("/") || seen.get(normal(linkpath)) !== "File")
        refuse("it is a hard link to something that is no file of the project");
    } else if (type !== "File" && type !== "Directory") {
      refuse("it is not a file, a folder or a link");
    }
    seen.set(normal(path), type);
  }
}

/** Into a folder that exists. The archive must have passed `checkArchive`. */
export async function unpack(archive: Uint8Array, dir: string): Promise<void> {
  const tar = await decompress(archive);
  // Files get the present time, since tools that make zip files refuse those from 1970.
  const options = { ...PLAIN_TAR, cwd: dir, noMtime: true, preserveOwner: false };
  const isLink = (entry: object): boolean => (entry as Entry).type === "SymbolicLink";
  await feed(new Unpack({ ...options, filter: (_path, entry) => !isLink(entry) }), tar, "close");
  // Links come last, so that nothing is written through one. The library would refuse a link to a link.
  for (const { path, linkpath } of (await entriesOf(tar)).filter(isLink)) {
    await mkdir(dirname(join(dir, path)), { recursive: true });
    await symlink(linkpath!, join(dir, path));
  }
}
