import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { submissionOf } from "../../src/definitions/files/submission.ts";
import { readProjectFiles } from "../../src/definitions/files/project-files.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { deploy, uploadFiles } from "../../src/operations/projects/deploy.ts";
import { pack } from "../../src/platform/archive/archive.ts";
import { listFiles } from "../../src/platform/archive/list-files.ts";
import {
  startTestSignalbox,
  type TestOptions,
  type TestSignalbox,
  writeFiles,
} from "../support/signalbox.ts";
import { folderWith, outputsOf, says, teamFolder, yaml } from "./setup.ts";

async function start(options: TestOptions) {
  const box = await startTestSignalbox({ servers: true, ...options });
  onTestFinished(() => box.stop());
  return box;
}

const pipelines = async (box: TestSignalbox) => (await box.services.engine.catalog()).pipelines;
const described = async (box: TestSignalbox, name: string) => (await pipelines(box)).get(name)?.description;

/** Uploads a project, and gives the call that deploys it. */
async function readyToDeploy({ services }: TestSignalbox, project: string, written: Record<string, string>) {
  const dir = await folderWith({ "signalbox.yml": `project: ${project}`, ...written });
  const definitions = await submissionOf(
    dir,
    await readProjectFiles(dir, () => import("../../src/index.ts")),
  );
  const { files } = await uploadFiles(services, SYSTEM, {
    project,
    archive: await pack(dir, await listFiles(dir)),
  });
  return (base?: number | null) => deploy(services, SYSTEM, { project, definitions, files, base, yes: true });
}

test("of deploys at once that cannot all stand, one wins and the others are told", async () => {
  const box = await start({});
  const other = await start({ share: box, roles: ["scheduler"] });
  async function race(a: () => Promise<unknown>, b: () => Promise<unknown>) {
    const results = await Promise.allSettled([a(), b()]);
    return results.flatMap((result) => (result.status === "rejected" ? result.reason.message : []));
  }
  const [a, b] = [await readyToDeploy(box, "same", yaml("a")), await readyToDeploy(other, "same", yaml("b"))];
  expect(
    await race(
      () => a(null),
      () => b(null),
    ),
  ).toEqual([expect.stringContaining("Another deploy came first")]);

  const rivals = [
    await readyToDeploy(box, "one", yaml("wanted")),
    await readyToDeploy(other, "two", yaml("wanted")),
  ] as const;
  expect(await race(...rivals)).toEqual([expect.stringContaining('"wanted" belongs to the project')]);

  const apart = [
    await readyToDeploy(box, "left", yaml("left")),
    await readyToDeploy(other, "right", yaml("right")),
  ] as const;
  expect(await race(...apart)).toEqual([]);
  const loop = [
    await readyToDeploy(box, "left", yaml("left", "after: [right]")),
    await readyToDeploy(other, "right", yaml("right", "after: [left]")),
  ] as const;
  expect(await race(...loop)).toEqual([expect.stringContaining("form a cycle")]);
});

test("a start removes nothing of another team's, and a restart never rolls back", async () => {
  const old = { ...yaml("ingest", "description: old"), ...yaml("raw") };
  const box = await start({ files: old });
  for (const named of [{}, { "signalbox.yml": "project: ml" }]) {
    await expect(start({ share: box, files: { ...yaml("train"), ...named } })).rejects.toThrow(
      /shares no pipeline.*signalbox deploy/,
    );
  }
  const team = await teamFolder(box, "ml", yaml("train", "after: [raw]"));
  await team.deploy();

  await box.restart(() =>
    writeFiles(box.dir, {
      ...yaml("ingest", "description: new"),
      ...yaml("score", "after: [train]"),
      "pipelines/raw.yml": null,
    }),
  );
  expect(box.services.project.problems).toEqual([]);
  expect([...(await pipelines(box)).keys()]).toEqual(expect.arrayContaining(["train", "raw", "score"]));
  // A fresh clone of the old commit, whose files are newer than any release.
  await (await start({ share: box, files: { ...old, "signalbox.yml": "admins: [U0ADMIN01]" } })).stop();
  expect(await described(box, "ingest")).toBe("new");

  expect((await team.cli("rollback main", { url: box.url })).code).toBe(0);
  await box.restart();
  expect(await described(box, "ingest")).toBe("old");
  await start({ share: box, env: { SIGNALBOX_RELEASE: "again" } });
  expect(await described(box, "ingest")).toBe("new");
});

test("main can be deployed too, and then a restart from its old folder changes nothing", async () => {
  const box = await start({ files: yaml("ingest") });
  const main = await teamFolder(box, "main", {
    "signalbox.yml": "pools: { warehouse: 3 }",
    "tasks.py": "def answer():\n    return 42",
    ...yaml("ingest", "", "python: { call: 'tasks:answer' }, pool: warehouse"),
  });
  expect((await main.deploy()).release.changes).toMatchObject({ changed: ["ingest"], removed: [] });
  await box.restart(() => writeFiles(box.dir, yaml("ingest", "description: edited on the server")));
  expect(await outputsOf(box, "ingest")).toEqual({ only: 42 });
  expect((await box.services.engine.catalog()).releases.has("onboard-city")).toBe(false);
});

test("the folder given to start can be given a name, and keeps its pipelines", async () => {
  const box = await start({ files: yaml("ingest") });
  await box.restart(() => writeFiles(box.dir, { "signalbox.yml": "project: platform" }));
  await (await start({ share: box, files: yaml("ingest") })).stop();
  expect(new Set([...(await pipelines(box)).values()].map(({ project }) => project))).toEqual(
    new Set(["platform"]),
  );
  expect(await outputsOf(box, "ingest")).toEqual({ only: null });
});

test("a worker on which the setup fails leaves the tasks to one on which it works", async () => {
  const [good, bad] = [await folderWith({ tool: "" }), await folderWith({})];
  const box = await start({ env: { SIGNALBOX_WORK_DIR: good } });
  const team = await teamFolder(box, "picky", {
    "signalbox.yml": "project: picky\nsetup: touch ../../tried; test -e ../../tool",
    "say.sh": says("ran"),
    ...yaml("picky", "", "script: ./say.sh"),
  });
  await team.deploy();
  await start({ share: box, roles: ["worker"], env: { SIGNALBOX_WORK_DIR: bad } });
  await expect.poll(() => existsSync(join(bad, "tried"))).toBe(true);
  const runs = await Promise.all([1, 2, 3, 4, 5, 6].map(() => outputsOf(box, "picky")));
  expect(runs).toEqual(Array(6).fill({ only: "ran" }));
});
