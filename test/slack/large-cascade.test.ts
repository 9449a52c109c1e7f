import { afterAll, beforeAll, expect, test } from "vitest";
import { pipeline } from "../../src/definitions/typescript-api.ts";
import { textOf } from "../support/slack.ts";
import { type Platform, startWithSlack } from "./platform.ts";

const teams = Array.from({ length: 60 }, (_, n) => n);
const daily = (name: string, more: object) =>
  pipeline({ name, start: "2027-03-04", ...more }, ({ task }) => void task("work", () => {}));

let p: Platform;
beforeAll(async () => {
  const pipelines = [
    daily("source", { schedule: "0 2 * * *" }),
    ...teams.map((n) => daily(`client-export-${n}`, { after: ["source"], owners: [`S0TEAM${n}`] })),
    daily("running-total", { schedule: "0 2 * * *", after: [{ pipeline: "running-total", offset: -1 }] }),
  ];
  const groups = teams.map((n) => ({
    id: `S0TEAM${n}`,
    handle: `team-${n}`,
    members: n === 59 ? ["U0ANA"] : [],
  }));
  p = await startWithSlack({ pipelines }, { groups });
  await p.box.settle();
});
afterAll(() => p.stop());

test("an owner is recognised among more user groups than Slack lets us read one by one", async () => {
  p.slack.limits.enabled = true;
  await p.slack.as("U0ANA").ask("/rerun client-export-59", /This reruns/);
  p.slack.limits.enabled = false;
});

test("a cascade through 60 pipelines fits a message, and pipelines are left out by searching", async () => {
  const preview = await p.admin.ask(
    "/rerun source today downstream",
    /61 runs in 61 pipelines.*and 41 more pipelines/s,
  );
  await p.admin.click(preview, "Leave some out");
  await p.admin.submit(await p.admin.modal(/Leave out/), {
    "Leave out": ["client-export-7", "client-export-58"],
  });
  const progress = await p.slack.message("C0GENERAL", /59 of 59 succeeded/);
  expect(textOf(progress)).toMatch(/Left stale: client-export-58 and client-export-7/);
});

test("a rerun that is applied in steps says at once that it is starting", async () => {
  const { engine } = p.box.services;
  const usual = engine.runsAtOnce;
  engine.runsAtOnce = 10;
  const preview = await p.admin.ask("/rerun source yesterday downstream", /61 runs/);
  await p.box.services.db.knex.raw(`create function stall() returns trigger language plpgsql as $$ begin
      raise 'shutting down' using errcode = '57P01'; end $$;
    create trigger stall before delete on large_steps execute function stall()`);
  await p.admin.click(preview, "rerun.confirm");
  await p.admin.reply(/Rerun of source .* and 60 runs downstream is starting/);

  await p.box.services.db.knex.raw(
    "drop function stall cascade; update large_operation set worked_at = now() - interval '1 min'",
  );
  await p.box.tick();
  await p.slack.message("C0GENERAL", /61 of 61 succeeded/);
  engine.runsAtOnce = usual;
});

test("lineage draws the nearest pipelines and says so", async () => {
  await p.admin.ask("/pipelines lineage source", /60 downstream.*nearest 40/s);
});

test("a pipeline's own later periods are rerun only when asked for", async () => {
  await p.admin.click(
    await p.admin.ask(
      "/rerun running-total yesterday downstream",
      /1 run.*5 Mar · it builds on these periods/s,
    ),
    "Include later periods",
  );
  await p.admin.reply(/4 Mar to 5 Mar, 2 runs/);
});
