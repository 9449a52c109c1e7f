import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { folderWith, writeFiles } from "../definitions/project.ts";

const main = fileURLToPath(new URL("../../src/main.ts", import.meta.url));
const tsx = pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href;

const answering = (answer: string) =>
  `import { pipeline } from "signalbox";\nexport default pipeline({ name: "answer", owners: ["U0ELSEWHERE", "kim@example.org", "@ml-oncall"] }, ({ task }) => task("give", () => ${answer}));`;

async function startDev(dir: string) {
  const env = { PATH: process.env.PATH, PORT: "0" };
  const child = execa(process.execPath, ["--import", tsx, main, "dev"], {
    cwd: dir,
    env,
    extendEnv: false,
    all: true,
    reject: false,
  });
  onTestFinished(async () => {
    child.kill();
    await child;
  });
  let output = "";
  child.all.on("data", (chunk) => (output += chunk));
  const printed = (text: RegExp) => expect.poll(() => output, { timeout: 100_000 }).toMatch(text);
  await printed(/Open http:\/\/127.0.0.1:\d+/);
  const { url, token } = JSON.parse(readFileSync(join(dir, ".signalbox/server.json"), "utf8"));
  const call = async (path: string, body?: string): Promise<any> => {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    return (await fetch(url + path, { method: body ? "POST" : "GET", headers, body })).json();
  };
  async function answer() {
    const { id } = await call("/v1/pipelines/answer/runs", "{}");
    await expect.poll(async () => (await call(`/v1/runs/${id}`)).state).toBe("succeeded");
    return (await call(`/v1/runs/${id}`)).tasks[0].output;
  }
  return { child, printed, call, answer, page: /Open (\S+)/.exec(output)![1]! };
}

test(
  "dev serves a project, takes each saved change, outlives a broken one, and remembers across a restart",
  { timeout: 240_000 },
  async () => {
    const dir = folderWith({ "pipelines/answer.ts": answering("1") });
    const dev = await startDev(dir);
    expect((await dev.call("/v1/pipelines/answer")).owners.map((id) => id[0])).toEqual(["U", "U", "S"]);
    expect((await fetch(dev.page)).status).toBe(200);
    expect(await dev.answer()).toBe(1);

    writeFiles(dir, { "pipelines/answer.ts": answering("2") });
    await dev.printed(/Ctrl-C.*Loaded 3 pipelines/s);
    expect(await dev.answer()).toBe(2);

    writeFiles(dir, { "pipelines/answer.ts": answering("{{") });
    await dev.printed(/pipelines\/answer.ts:2: ParseError.*keep their last good definition/s);
    expect(await dev.answer()).toBe(2);

    dev.child.kill("SIGINT");
    expect((await dev.child).exitCode).toBe(0);
    writeFiles(dir, { "pipelines/answer.ts": answering("1") });
    const again = await startDev(dir);
    expect(await again.answer()).toBe(1);
    expect((await again.call("/v1/runs?pipeline=answer")).runs).toHaveLength(4);
  },
);
