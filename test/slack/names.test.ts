import { expect, onTestFinished, test } from "vitest";
import { readProject } from "../../src/built-in.ts";
import { listProblems } from "../../src/definitions/project.ts";
import { checkSlack } from "../../src/interfaces/doctor/slack/check.ts";
import { MINUTE } from "../../src/model/clock.ts";
import { isAllowed, SYSTEM } from "../../src/model/permissions.ts";
import { listDefinitions } from "../../src/operations/pipelines/catalog.ts";
import { diff } from "../../src/operations/pipelines/diff.ts";
import { directoryOf } from "../../src/platform/slack/directory.ts";
import { BOT_SCOPES } from "../../src/platform/slack/scopes.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { startSlack, textOf } from "../support/slack.ts";

const FAILS = "tasks: { load: { script: exit 1 } }";

async function start(files, { before = (_slack) => {}, ...options } = {}) {
  let clock = { now: () => new Date("2027-02-01T00:00Z") };
  const slack = await startSlack({ ...options, clock: { now: () => clock.now() } });
  before(slack);
  const box = await startTestSignalbox({ files, env: slack.env });
  clock = box.clock;
  onTestFinished(async () => {
    await box.stop();
    await slack.close();
  });
  const pipeline = async (name = "a") => (await box.services.engine.catalog()).pipelines.get(name);
  const may = async (user: string, action?) =>
    isAllowed(
      box.services.project.settings,
      await directoryOf(box.services).actor(user),
      action ?? { kind: "run", pipeline: await pipeline() },
    );
  const doctor = async () =>
    (await checkSlack(box.env, await readProject(box.dir)))
      .filter(({ state }) => state !== "ok")
      .map(({ message }) => message);
  return { slack, box, pipeline, may, doctor };
}

test("names work wherever ids do, and a team's change needs no change to its pipelines", async () => {
  const settings = (owner: string) => `
admins: [Ops-Admin@example.com]
channels: { alerts: "#alerts" }
teams:
  ml: { owners: [${owner}, "@oncall"], channel: "#data", escalate: { after: 15m, to: ["@operator"] } }`;
  const { slack, box, pipeline, may } = await start({
    "signalbox.yml": settings("analyst@example.com"),
    "pipelines/a.yml": `name: a\nteam: ml\nowners: "@pipeline-owner"\n${FAILS}`,
    "pipelines/b.yml": `name: b\ntasks: { ask: { approval: { approvers: ["@ops"], channel: general } } }`,
  });
  expect(box.services.project.settings).toMatchObject({
    admins: ["U0ADMIN"],
    channels: { alerts: "C0ALERTS" },
  });
  const { version, ...a } = await pipeline();
  expect(a).toMatchObject({
    owners: ["U0OWNER", "U0ANA", "S0ONCALL"],
    alerts: { channel: "C0DATA", escalate: [{ to: ["U0OPS"] }] },
  });
  expect([await may("U0ONCALL"), await may("U0ANA"), await may("U0MEMBER")]).toEqual([true, true, false]);
  const folder = { pipelines: box.services.project.pipelines, pools: {} };
  const edited = { ...folder, pipelines: folder.pipelines.map((each) => ({ ...each, version: "next" })) };
  const { changes } = diff(await listDefinitions(box.services, SYSTEM), edited);
  expect(changes.flatMap(({ edits }) => edits)).toEqual([]);

  await box.trigger("a");
  await box.trigger("b");
  await box.settle();
  expect(slack.pings.filter(({ channel }) => channel === "C0DATA").map(({ target }) => target)).toContain(
    "S0ONCALL",
  );
  expect(await box.services.db.query("select approvers, recipients from approvals")).toEqual([
    { approvers: ["S0OPS"], recipients: ["C0GENERAL"] },
  ]);

  await box.edit({ "signalbox.yml": settings("member@example.com") });
  expect([await may("U0ANA"), await may("U0MEMBER"), (await pipeline()).version]).toEqual([
    false,
    true,
    version,
  ]);
});

test("a rename or a reused handle grants nothing, and an outage at a restart loses nothing", async () => {
  const { slack, box, pipeline, may } = await start({
    "signalbox.yml": 'admins: ["@ops-admin"]',
    "pipelines/a.yml": `name: a\nowners: ["@analyst", "@sam"]\nalerts: { channel: "#data" }\n${FAILS}`,
  });
  const { workspace } = slack;
  workspace.users.get("U0ANA").name = "left";
  workspace.channels.get("C0DATA").name = "data-old";
  workspace.addChannel({ id: "C0NEW", name: "data" });
  workspace.addUser({ id: "U0TAKER", name: "analyst" });
  workspace.addUser({ id: "U0SAM", name: "sam" });
  await box.restart();
  expect(await pipeline()).toMatchObject({ owners: ["U0ANA"], alerts: { channel: "C0DATA" } });
  expect([await may("U0TAKER"), await may("U0SAM")]).toEqual([false, false]);

  await box.restart(() => slack.faults.outage());
  expect([box.services.project.settings.admins, (await pipeline()).owners]).toEqual([["U0ADMIN"], ["U0ANA"]]);
  slack.faults.clear();
  expect([await may("U0ANA"), await may("U0ADMIN", { kind: "admin" })]).toEqual([true, true]);
});

test("names that Slack could not answer for at the start count once it does, in a workspace of many pages", async () => {
  const users = Array.from({ length: 450 }, (_, index) => ({ id: `U1N${index}`, name: `user-${index}` }));
  const { slack, box, pipeline } = await start(
    {
      "signalbox.yml": 'admins: ["@user-449"]',
      "pipelines/a.yml": `name: a\nowners: "@user-448"\ntasks: { t: { script: "true" } }`,
    },
    {
      users,
      before: (each) =>
        each.faults.inject(
          "users.list",
          { rateLimit: 30 },
          { times: 2, when: ({ cursor }) => cursor === "200" },
        ),
    },
  );
  expect((await box.finished((await box.trigger("a")).id)).state).toBe("succeeded");
  await box.tick();
  expect([box.services.project.settings.admins, (await pipeline()).owners]).toEqual([[], []]);
  await box.advance(2 * MINUTE);
  expect([box.services.project.settings.admins, (await pipeline()).owners]).toEqual([["U1N449"], ["U1N448"]]);
  expect(slack.calls.filter(({ method, args }) => method === "users.list" && !args.cursor)).toHaveLength(1);
});

test("a name that means nobody, or several, is reported with its file and line", async () => {
  const { slack, box, pipeline, doctor } = await start(
    { "signalbox.yml": "admins: [U0ADMIN]" },
    {
      users: [
        { id: "U0KIM1", name: "kim.a", displayName: "Kim" },
        { id: "U0KIM2", name: "kim.b", displayName: "kim" },
        { id: "U0GONE", name: "gone", deleted: true },
      ],
      channels: [
        { id: "C0SECRET", name: "secret", private: true, botIsMember: false },
        { id: "C0OLD", name: "old", archived: true },
      ],
    },
  );
  const { problems } = await box.edit({
    "signalbox.yml": 'admins: [U0ADMIN]\nteams:\n  ml:\n    channel: "#old"\ndefaults:\n  owners: STEPHANIE',
    "pipelines/a.yml": `name: a
owners:
  - "@kim"
  - "@gone"
  - "@analsyt"
  - "@guest"
  - gone@example.com
  - "@member"
progress: "#secret"\n${FAILS}`,
  });
  const expected = [
    /^signalbox.yml:4: #old is archived/,
    /^signalbox.yml:6: STEPHANIE is no id/,
    /^pipelines\/a.yml:3: @kim could be any of U0KIM1, U0KIM2/,
    /a.yml:4: @gone has been deactivated/,
    /a.yml:5: .*Did you mean "@analyst"/,
    /a.yml:6: @guest is a guest/,
    /a.yml:7: No active member/,
    /a.yml:9: .*no channel #secret.*private/,
  ].map((pattern) => expect.stringMatching(pattern));
  expect(listProblems(problems).split("\n")).toEqual(expected);
  expect(await doctor()).toEqual(expected);
  expect((await pipeline()).owners).toEqual(["U0MEMBER"]);
  await box.settle();
  expect(slack.messages("D0ADMIN").map(textOf)).toEqual([
    expect.stringMatching(/8 problems with names[^]*a.yml:3/),
  ]);
});

test("an app installed without the email scope works, and says what an email address needs", async () => {
  const { box, pipeline, doctor } = await start(
    { "signalbox.yml": 'admins: ["@ops-admin"]', "pipelines/a.yml": `name: a\nowners: "@ops"\n${FAILS}` },
    { scopes: BOT_SCOPES.filter((scope) => scope !== "users:read.email") },
  );
  expect([await doctor(), (await pipeline()).owners]).toEqual([[], ["S0OPS"]]);
  const { problems } = await box.edit({
    "pipelines/a.yml": `name: a\nowners: analyst@example.com\n${FAILS}`,
  });
  expect(listProblems(problems)).toMatch(/a.yml:2: analyst@example.com .*lacks the scope users:read.email/);
});
