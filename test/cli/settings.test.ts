import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { loadEnvFile } from "../../src/launch/project-folder.ts";
import { checkSettings } from "../../src/interfaces/doctor/settings.ts";
import { folderWith } from "../definitions/project.ts";
import { runCli } from "../support/cli.ts";

async function settingsIn(content: string | Buffer, env = {}) {
  const dir = folderWith({});
  writeFileSync(join(dir, ".env"), content);
  await loadEnvFile(dir, env);
  return env;
}

describe("a .env file", () => {
  test.each([
    ["a byte-order mark", "\uFEFFA=1\nB=2\n"],
    ["Windows line ends", "A=1\r\nB=2\r\n"],
    ["old Mac line ends", "A=1\rB=2\r"],
    ["a line of spaces", "A=1\n   \nB=2"],
    ["an indented comment", "A=1\n\t# C=3\nB=2"],
    ["a title", "Production\nA=1\nB=2"],
    ["a shell's spelling", "export A='1'\n  B = \"2\" # two"],
  ])("loses nothing to %s", async (_name, content) => {
    expect(await settingsIn(content)).toEqual({ A: "1", B: "2" });
  });

  test("gives way to the real environment, even where that is empty", async () => {
    expect(await settingsIn("A=1\nB=2\nC=3", { A: "real", B: "" })).toEqual({ A: "real", B: "", C: "3" });
  });

  test("is refused in UTF-16, as PowerShell saves it", async () => {
    await expect(settingsIn(Buffer.from("\uFEFFA=1", "utf16le"))).rejects.toThrow(/\.env.*UTF-8/);
  });

  test("is not looked for in a Python environment of that name", async () => {
    const [dir, env] = [folderWith({}), {}];
    mkdirSync(join(dir, ".env"));
    await loadEnvFile(dir, env);
    expect(env).toEqual({});
  });
});

test.each([
  [{ PORT: "http" }, 'PORT is "http". Set it to a number'],
  [{ PORT: "70000" }, 'PORT is "70000". Set it to a number'],
  [{ LOG_LEVEL: "verbose" }, 'LOG_LEVEL is "verbose". Set it to debug, info'],
  [{ SIGNALBOX_LEASE: "soon" }, "SIGNALBOX_LEASE must be a duration"],
])("doctor fails %j, and nothing starts with it", async (env, said) => {
  expect(await checkSettings(env)).toMatchObject([{ state: "failed" }]);
  for (const verb of ["start", "dev", "demo"]) {
    const { code, err } = await runCli({ ...env, SIGNALBOX_DIR: folderWith({}) }, verb);
    expect([code, err]).toEqual([1, expect.stringContaining(said)]);
  }
});

test("doctor warns of a port that is in use, unless a server is expected there", async () => {
  const other = createServer().listen(0, "127.0.0.1");
  await once(other, "listening");
  const PORT = String((other.address() as AddressInfo).port);
  expect(await checkSettings({ PORT })).toMatchObject([{ state: "warning", check: "Port" }]);
  expect(await checkSettings({ PORT, SIGNALBOX_URL: `http://127.0.0.1:${PORT}` })).toEqual([]);
  await once(other.close(), "close");
  expect(await checkSettings({ PORT: "0" })).toEqual([]);
});
