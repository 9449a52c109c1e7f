import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { DAY } from "../../src/model/clock.ts";
import type { Run } from "../../src/model/run.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { CatchingUpClock, makeHistory } from "../../sandbox/local/history.ts";
import { PACKAGE_DIR, startLocal } from "../../sandbox/local/local.ts";
import { readState } from "../../sandbox/local/saved-state.ts";
import { folderWith } from "../definitions/project.ts";
import { listProjects, previewRollback } from "../../src/operations/projects/releases.ts";

test(
  "the demo's history ends in a failure that Slack has been told of, and a rerun mends it",
  { timeout: 240_000 },
  async () => {
    const stateDir = folderWith({});
    // Yesterday and today are enough to reach it.
    const clock = new CatchingUpClock(new Date((Math.floor(Date.now() / DAY) - 1) * DAY));
    const env = { PATH: process.env.PATH, PORT: "0", SIGNALBOX_DIR: join(PACKAGE_DIR, "examples") };
    const local = await startLocal({
      env,
      stateDir,
      state: await readState(stateDir),
      clock,
      suggest: () => [],
    });
    onTestFinished(() => local.stop());
    await makeHistory({ local, clock, signal: new AbortController().signal, onStride: () => {} });

    const { services } = local.app;
    const runsIn = (state: string) => services.db.query<Run>("select * from runs where state = $1", [state]);
    const failed = await runsIn("failed");
    expect(failed.map((run) => [run.pipeline, run.slot!.getUTCHours()])).toEqual([["ingest-hourly", 23]]);
    const succeeded = (await runsIn("succeeded")).map((run) => run.pipeline);
    expect(succeeded).toEqual(
      expect.arrayContaining(["onboard-city", "mds-sync", "optimise-placement", "revenue-daily"]),
    );
    const projects = await listProjects(services, SYSTEM);
    expect(projects.map(({ project }) => project)).toEqual(["analytics", "finance", "main"]);
    expect((await previewRollback(services, SYSTEM, { project: "finance" })).changes.removed).toEqual([
      "change-fare",
    ]);
    expect(JSON.stringify(local.slack!.state.messages.lasting("C0ALERTS"))).toContain(
      "connection refused by warehouse-2",
    );

    await rerun(services, SYSTEM, { runIds: [failed[0]!.id] });
    await expect.poll(async () => (await runsIn("succeeded")).map((run) => run.id)).toContain(failed[0]!.id);
    expect(await runsIn("failed")).toEqual([]);
    expect(local.slack!.calls.filter((call) => call.error)).toEqual([]);
  },
);
