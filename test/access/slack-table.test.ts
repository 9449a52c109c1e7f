import { createHmac } from "node:crypto";
import { afterAll, describe, expect, test } from "vitest";
import { button } from "../../blocks/layout.ts";
import { handlers, verbs } from "../support/built-in.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { mute } from "../../src/operations/alerts/mutes.ts";
import { pause } from "../../src/operations/pauses/pause.ts";
import { buttonsOf, type TestPerson, textOf } from "../support/slack.ts";
import { startGuarded } from "./setup.ts";

const world = await startGuarded();
afterAll(() => world.stop());
const { box, slack } = world;

const PEOPLE = {
  outsider: "U0OUTSIDER",
  guest: "U0GUEST",
  "listed guest": "U0VIEWER",
  member: "U0MEMBER",
  "another pipeline's owner": "U0ANA",
  owner: "U0OWNER",
  operator: "U0OPS",
  admin: "U0ADMIN",
};
const ROLES = Object.keys(PEOPLE);
/** Each role may do what the one before it may. */
const mayAct = (role: string, least: string) => ROLES.indexOf(role) >= ROLES.indexOf(least);

/** Whatever the person is shown in answer: a message or, once it has loaded, a modal. */
async function answerTo(person: TestPerson, act: () => Promise<void>) {
  const since = slack.workspace.revision;
  const fresh = () =>
    [...slack.state.messages.visibleTo(person.id), ...person.modals].filter(
      (each) => each.revision > since && !/^(.*\n)?\W*Loading/.test(textOf(each)),
    );
  await act();
  await expect.poll(() => fresh().length).toBeGreaterThan(0);
  return fresh().at(-1)!;
}

const LOOKS = [
  "today",
  "why report",
  "show ingest",
  "logs ingest",
  "history ingest",
  "lineage ingest",
  "audit",
  "incidents",
  "subscriptions",
  "approvals",
  "digest",
  "report",
  "markets",
  "stale",
  "console",
  "releases",
];

const paused = (kind: "pipeline" | "pool" | "partition", target: string) => () =>
  pause(box.services, SYSTEM, { kind, target });
const holding = () => box.trigger("hold");
const unpaused = () => world.api("POST", "/v1/markets/acme-lisbon/resume", {});
const muted = () =>
  mute(box.services, SYSTEM, { topic: "ingest", recipient: "everyone", until: new Date("2027-02-02") });

const unacknowledged = () =>
  box.services.db.query("update incidents set acknowledged_at = null, acknowledged_by = null");

/** The command, the least role that may give it, and what has to be so beforehand. */
const CHANGES: [line: string, least: string, prepare?: () => Promise<unknown>][] = [
  ["subscribe ingest", "listed guest"],
  ["unsubscribe ingest", "listed guest"],
  ["trigger greet city=Lisbon", "owner"],
  ["rerun ingest", "owner"],
  ["backfill ingest 30 Jan", "owner"],
  ["cancel hold", "owner", async () => (await box.runs("hold")).some((run) => !run.finishedAt) || holding()],
  ["mark hold skipped", "owner"],
  ["pause greet", "owner"],
  ["resume greet", "owner", paused("pipeline", "greet")],
  ["mute ingest 1h everyone", "owner"],
  ["unmute ingest everyone", "owner", muted],
  ["ack 1", "owner", unacknowledged],
  ["pause pool:warehouse", "operator"],
  ["resume pool:warehouse", "operator", paused("pool", "warehouse")],
  ["trigger mds-sync lisbon", "operator"],
  ["markets pause lisbon", "operator", unpaused],
  ["markets resume lisbon", "operator", paused("partition", "acme-lisbon")],
];
const FORMS = ["onboard-city Porto", "markets edit lisbon", "markets credentials lisbon"];
const ROLLBACK = "rollback main";

test("the tables cover every verb", () => {
  const tried = [...LOOKS, ...FORMS, ROLLBACK, ...CHANGES.map(([line]) => line)].map(
    (line) => line.split(" ")[0],
  );
  expect(verbs.map(({ name }) => name).filter((name) => !tried.includes(name))).toEqual([]);
});

describe.each(Object.entries(PEOPLE))("the %s", (role, id) => {
  const person = slack.as(id);
  const refused = async (line: string) =>
    textOf(await answerTo(person, () => person.command(`/pipelines ${line}`))).includes("🔒");

  test(mayAct(role, "listed guest") ? "may look" : "is shown nothing", async () => {
    for (const line of LOOKS) expect(await refused(line), line).toBe(!mayAct(role, "listed guest"));
    expect(textOf(await person.openHome()).includes("ingest")).toBe(mayAct(role, "listed guest"));
  });

  test(`${mayAct(role, "operator") ? "gets" : "does not get"} the market forms`, async () => {
    for (const line of FORMS) expect(await refused(line), line).toBe(!mayAct(role, "operator"));
  });

  const mayRollBack = mayAct(role, "another pipeline's owner");
  test(`${mayRollBack ? "may" : "may not"} roll back the project`, async () => {
    expect(await refused(ROLLBACK)).toBe(!mayRollBack);
  });

  test.each(
    CHANGES.map(
      ([line, least, prepare]) => [mayAct(role, least) ? "may" : "may not", line, prepare] as const,
    ),
  )("%s %s", async (verdict, line, prepare) => {
    await prepare?.();
    const before = { state: await world.state(), audited: await world.audited(`slack:${id}`) };
    let answer = await answerTo(person, () => person.command(`/pipelines ${line}`));
    const confirm =
      /^(rerun|backfill)/.test(line) && buttonsOf(answer).find((label) => /^(Rerun|Backfill)/.test(label));
    if (confirm) answer = await answerTo(person, () => person.click(answer, confirm));
    if (verdict === "may") {
      await expect
        .poll(() => world.audited(`slack:${id}`), { message: textOf(answer) })
        .toBeGreaterThan(before.audited);
      await box.settle();
    } else {
      expect(textOf(answer)).toMatch(/🔒.*Ask .*<@U0ADMIN>/);
      expect({ state: await world.state(), audited: await world.audited(`slack:${id}`) }).toEqual(before);
    }
  });
});

test("a request that Slack did not sign, or signed long ago, changes nothing", async () => {
  const before = await world.state();
  const body =
    "command=%2Ftrigger&text=landed&user_id=U0ADMIN&team_id=T0SANDBOX&channel_id=C0GENERAL&trigger_id=1";
  const now = Math.floor(Date.now() / 1000);
  const signed = (secret: string, time: number) => ({
    "x-slack-request-timestamp": String(time),
    "x-slack-signature": `v0=${createHmac("sha256", secret).update(`v0:${time}:${body}`).digest("hex")}`,
  });
  const send = async (headers: object) => {
    const type = { "content-type": "application/x-www-form-urlencoded" };
    return (
      await fetch(`${box.url}/slack/events`, { method: "POST", body, headers: { ...type, ...headers } })
    ).status;
  };
  const secret = slack.env.SLACK_SIGNING_SECRET!;
  for (const headers of [{}, signed("a guess", now), signed("", now), signed(secret, now - 3600)]) {
    expect(await send(headers)).toBe(401);
  }
  expect(await world.state()).toEqual(before);
});

test("no button changes anything with a value that its clicker has no right to, or that we never made", async () => {
  const open = await holding();
  await paused("pipeline", "greet")();
  const failed = await box.run(world.failed.id);
  const plausible = [
    { id: failed.id, generation: failed.generation, state: "succeeded" },
    { id: open.id, generation: 1 },
    [failed.id],
    { kind: "pipeline", target: "greet" },
    "1",
    "acme-lisbon",
    world.approval,
    "trigger landed",
  ];
  const nonsense = ["{", { id: "1 or 1=1" }, { id: -1, generation: 1 }, "9".repeat(30)];
  const before = await world.state();
  for (const [id, values] of [
    ["U0MEMBER", plausible],
    ["U0GUEST", plausible.slice(0, 2)],
    ["U0ADMIN", nonsense],
  ] as const) {
    for (const action of Object.keys(handlers.actions)) {
      for (const value of values) {
        const blocks = [{ type: "actions", elements: [button("Forged", action, value)] }];
        await slack
          .as(id)
          .click(slack.state.messages.post({ channel: "C0DATA" }, { text: "Forged", blocks }), "Forged");
      }
    }
  }
  // Clicks are acknowledged before they are handled, so one more command shows that the rest are through.
  await slack.as("U0OWNER").ask("/pipelines audit", /greet/);
  expect(await world.state()).toEqual(before);
});
