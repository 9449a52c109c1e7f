import { execFileSync } from "node:child_process";
import { linkSync, mkdirSync, readFileSync, statSync, symlinkSync, truncateSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { Header, type HeaderData } from "tar";
import { expect, test } from "vitest";
import { checkArchive, pack, unpack } from "../../src/platform/archive/archive.ts";
import { listFiles } from "../../src/platform/archive/list-files.ts";
import { folderWith } from "./setup.ts";

const MiB = 1024 * 1024;

function archive(...entries: HeaderData[]) {
  const blocks = entries.flatMap(({ size = 0, type = "File", ...rest }) => {
    const header = new Header({ mode: 0o644, size, type, ...rest });
    header.encode();
    return [header.block!, Buffer.alloc(Math.ceil(size / 512) * 512)];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]), { level: 1 });
}

const link = (path: string, linkpath: string): HeaderData => ({ path, linkpath, type: "SymbolicLink" });

const FILES = {
  ".gitignore": "*.log\n/data/\n",
  ".env": "A=1",
  ".env.production": "A=1",
  ".env.example": "A=",
  ".signalbox/server.json": "{}",
  "@at.txt": "",
  "data/big.csv": "",
  "jobs/.env": "A=1",
  "jobs/.gitignore": "!kept.log\n",
  "jobs/kept.log": "",
  "jobs/left.log": "",
  "jobs/été run.sh": "",
};
const SENT = [".env.example", ".gitignore", "@at.txt", "jobs/.gitignore", "jobs/kept.log", "jobs/été run.sh"];

test("what git would track is sent, and never a .env, even a committed one", async () => {
  const dir = await folderWith({ ...FILES, "deleted.txt": "" });
  execFileSync("sh", ["-c", "git init -q && git add .env deleted.txt && rm deleted.txt"], { cwd: dir });
  expect(await listFiles(dir)).toEqual(SENT);
  expect(await listFiles(join(dir, "jobs"))).toEqual([".gitignore", "kept.log", "été run.sh"]);
});

test("outside a repository .gitignore still counts, and installed packages stay behind", async () => {
  const dir = await folderWith({ ...FILES, "node_modules/a/index.js": "", ".venv/bin/python": "" });
  expect(await listFiles(dir)).toEqual(SENT);
});

test("files come out as they went in, and their times play no part", async () => {
  const long = `${"deep/".repeat(40)}file.txt`;
  const dir = await folderWith({ "bin/run.sh": "echo", "@at.txt": "at", [long]: "far" });
  mkdirSync(join(dir, "jobs"));
  symlinkSync("../bin/run.sh", join(dir, "jobs/run"));
  symlinkSync("bin", join(dir, "a"));
  symlinkSync("a/run.sh", join(dir, "b"));
  linkSync(join(dir, "bin/run.sh"), join(dir, "same.sh"));
  const packed = await pack(dir, await listFiles(dir));
  utimesSync(join(dir, "@at.txt"), 1, 1);
  expect(await pack(dir, await listFiles(dir))).toEqual(packed);
  await checkArchive(packed);
  const out = await folderWith({});
  await unpack(packed, out);
  const read = (path: string) => readFileSync(join(out, path), "utf8");
  expect(["jobs/run", "b", "same.sh", "@at.txt", long].map(read)).toEqual([
    "echo",
    "echo",
    "echo",
    "at",
    "far",
  ]);
  expect(statSync(join(out, "bin/run.sh")).mode & 0o100).toBe(0o100);
});

test("a folder that is too large is refused with its largest files", async () => {
  const dir = await folderWith({ "model.bin": "", "run.sh": "" });
  truncateSync(join(dir, "model.bin"), 51 * MiB);
  await expect(pack(dir, await listFiles(dir))).rejects.toThrow(
    /50 MiB.*The largest are model\.bin \(51\.0 MiB\)/,
  );
});

test.each<[string, () => Buffer, string]>([
  ["unpacks past the limit", () => archive({ path: "a", size: 51 * MiB }), "50 MiB"],
  ["unpacks to far more", () => Buffer.concat(Array(2000).fill(gzipSync(Buffer.alloc(MiB)))), "50 MiB"],
  ["is compressed twice", () => gzipSync(archive({ path: "a" })), "compressed twice"],
  ["is not compressed", () => Buffer.from("hello"), "not a gzipped tar"],
  ["is not a tar", () => gzipSync("hello ".repeat(200)), "not a gzipped tar"],
  ["climbs out", () => archive({ path: "a/../../b" }), "leaves the project's folder"],
  ["has an absolute path", () => archive({ path: "/b" }), "leaves the project's folder"],
  ["links to an absolute path", () => archive(link("a", "/b")), "leaves the project's folder"],
  ["links upwards", () => archive(link("a/b", "../../c")), "leaves the project's folder"],
  [
    "links out by way of a link",
    () => archive(link("b", "a/.."), link("a", ".")),
    "leaves the project's folder",
  ],
  ["links in a circle", () => archive(link("a", "b"), link("b", "a")), "circle"],
  ["writes through a link", () => archive(link("a", "b"), { path: "a/c" }), "through a link"],
  ["hard-links outwards", () => archive({ path: "a", type: "Link", linkpath: "../b" }), "hard link"],
  ["holds a device", () => archive({ path: "a", type: "CharacterDevice" }), "not a file"],
  ["holds a .env", () => archive({ path: "./.env" }), "secrets"],
])("an archive that %s is refused", async (_what, bytes, message) => {
  await expect(checkArchive(bytes())).rejects.toThrow(message);
});
