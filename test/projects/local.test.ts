import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { startSignalbox } from "../../src/app.ts";
import { testStorage } from "../support/database.ts";
import { writeFiles } from "../support/signalbox.ts";
import { folderWith, yaml } from "./setup.ts";

test("dev runs a team's folder as it is now, without the parents and pools of other projects", async () => {
  const storage = await testStorage();
  onTestFinished(() => storage.drop());
  const dir = await folderWith({ "signalbox.yml": "project: team" });
  const env = { ...storage.env, PORT: "0", SIGNALBOX_DIR: dir };
  for (const description of ["first", "second", "first"]) {
    await writeFiles(
      dir,
      yaml("report", `after: [theirs]\ndescription: ${description}`, 'script: "true", pool: shared'),
    );
    const app = await startSignalbox({
      env,
      embeddedDir: storage.embeddedDir,
      local: true,
      log: pino({ level: "error" }),
    });
    const { pipelines } = await app.services.engine.catalog();
    await app.stop();
    expect(pipelines.get("report")).toMatchObject({ description, after: [] });
  }
});
