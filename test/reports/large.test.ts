import { afterAll, beforeAll, expect, test } from "vitest";
import { pipeline } from "../../src/index.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { CAUSES } from "../../src/model/incident.ts";
import { pause } from "../../src/operations/pauses/pause.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { buttonsOf, startSlack, textOf } from "../support/slack.ts";

const nameOf = (index: number) => `client-export-of-audience-segments-for-partner-number-${index}`;
const pipelines = Array.from({ length: 5000 }, (_, index) =>
  pipeline(
    { name: nameOf(index), team: `team-${index % 120}`, schedule: `0 ${1 + (index % 20)} * * *` },
    ({ task }) => {
      task("load", async () => null);
    },
  ),
);

const slack = await startSlack({ clock: { now: () => new Date("2027-03-05T22:00:00Z") } });
// With no scheduler nothing runs, so the worst day imaginable is written in by hand.
const box = await startTestSignalbox({
  now: "2027-03-05T00:00:00Z",
  roles: ["slack"],
  env: slack.env,
  pipelines,
  files: { "signalbox.yml": "admins: [U0ADMIN]" },
});
afterAll(async () => {
  await box.stop();
  await slack.close();
});

const admin = slack.as("U0ADMIN");

beforeAll(async () => {
  for (let index = 0; index < 12; index++) {
    await pause(box.services, SYSTEM, {
      kind: "pipeline",
      target: nameOf(index),
      why: "migration & <repair> ".repeat(20),
    });
  }
  box.clock.set(new Date("2027-03-05T22:00:00Z"));
});

test("when the scheduler is down, the board and digest say that runs did not start", async () => {
  expect(textOf(await admin.ask("/pipelines today"))).toMatch(
    /5,000 runs expected[^]*4,988 not started · ⏸️ 12 paused/,
  );
  expect((await admin.ask("/pipelines digest")).text).toMatch(/4,988 runs did not start/);
});

test("with 5,000 pipelines and every kind of trouble, each surface fits Slack whole", async () => {
  await box.services.db.search(
    `with ended as (
       update runs set state = case when id % 2 = 0 then 'failed' else 'succeeded' end, reason = $1,
         started_at = slot, finished_at = slot + interval '50 minutes' returning *
     ),
     attempts as (insert into failed_attempts select id, 'load', 1, 1, 'error', $1, slot, slot from ended),
     usual as (
       insert into day_tallies select date - back, pipeline, 1, 0, 0, 0, 0, 0, 1, 600 from ended, generate_series(6, 8) back
     ),
     missed as (
       insert into deadlines (run_id, task, pipeline, partition, date, due_at, state, held_up_by)
       select id, '', pipeline, '', date, finished_at, 'missed', $3 from ended where state = 'failed'
     ),
     at_risk as (
       insert into deadlines (run_id, task, pipeline, partition, date, due_at, check_at, at_risk_at, expected_at, held_up_by)
       select id, 'load', pipeline, '', date, '2027-03-05T23:00Z', '2027-03-05T23:00Z', slot, '2027-03-05T23:30Z', $3 from ended
     )
     insert into incidents (kind, pipeline, task, signature, error, cause, note, opened_at, resolved_at)
     select 'failure', pipeline, 'load', '', $1, ($2::text[])[1 + id % 9], $1, slot, case when id % 4 = 0 then finished_at end
     from ended where state = 'failed'`,
    ["connection refused by <warehouse> & é ".repeat(40), CAUSES, nameOf(4999)],
  );
  const shown = {
    digest: await admin.ask("/pipelines digest"),
    today: await admin.ask("/pipelines today"),
    byPipeline: await admin.ask("/pipelines today by pipeline"),
    report: await admin.ask("/pipelines report month"),
    home: await admin.openHome(),
  };
  expect(slack.refusals).toEqual([]);
  for (const [name, surface] of Object.entries(shown))
    expect(textOf(surface), name).not.toMatch(/left out to fit/);
  expect(textOf(shown.digest)).toMatch(
    /2,500 of 5,000 runs succeeded[^]*At risk[^]*Late[^]*Slower[^]*took 50 min, usually 10 min[^]*Paused/,
  );
  expect(buttonsOf(shown.digest)).toEqual(expect.arrayContaining(["Rerun", "All incidents", "Today"]));
  expect(textOf(shown.today)).toMatch(/The table has the first 20 of 120 teams/);
  expect(textOf(shown.report)).toMatch(
    /Failures:\* 2,500[^]*and 2,497 more[^]*The CSV has all 2,500 pipelines/,
  );
});
