import { afterAll, beforeAll, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { listAudit } from "../../src/operations/access/audit.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { buttonsOf, startSlack, type TestSlack, textOf } from "../support/slack.ts";
import { begin, HOSTILE, projectOf } from "./project.ts";

let box: TestSignalbox;
let slack: TestSlack;

beforeAll(async () => {
  slack = await startSlack({ clock: { now: () => box?.clock.now() ?? new Date("2027-02-01T00:00:00Z") } });
  const message = "Publish {{ params.text }}? {{ params.secret }}";
  const jobs = {
    publish: {
      approval: { approvers: ["U0ANA", "S0ONCALL"], channel: "C0DATA", message, expires: "2h" },
      retries: 1,
    },
    direct: { approval: { approvers: ["U0ANA", "S0ONCALL"], message } },
  };
  box = await startTestSignalbox({ files: projectOf(jobs, { admins: ["U0ADMIN"] }), env: slack.env });
  await slack.connected();
});
afterAll(async () => {
  await box.stop();
  await slack.close();
  expect(slack.refusals).toEqual([]);
});

async function ask(text: string, pipeline = "publish", place = "C0DATA") {
  const run = await begin(box, pipeline, { text });
  await run.suspended();
  return { run, question: await slack.message(place, `Publish ${text}?`) };
}

function api(path: string, body?: object) {
  const headers = { authorization: `Bearer ${box.token}`, "content-type": "application/json" };
  return fetch(`${box.url}${path}`, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
}

test("only a named person can approve, and who did is recorded", async () => {
  const { run, question } = await ask("rates");
  const admin = slack.as("U0ADMIN", "C0DATA");
  await admin.click(question, "Approve");
  expect(textOf(await admin.reply(/Only/))).toContain("can answer this");
  expect(await run.task()).toMatchObject({ state: "running", worker: null, holds: [] });

  slack.faults.repeatNextDelivery();
  await slack.as("U0ANA", "C0DATA").click(question, "Approve");
  expect((await run.ended(0)).output).toMatchObject({ approvedBy: "U0ANA" });
  await expect.poll(() => textOf(question)).toContain("Approved by <@U0ANA>");
  expect(buttonsOf(question)).toEqual(["Show run"]);
  const { entries } = await listAudit(box.services, SYSTEM, { actor: "slack:U0ANA" });
  expect(entries).toMatchObject([{ action: "approve", subject: "publish", runId: run.id }]);
});

test("the list of approvals has Approve only for those who are asked", async () => {
  const { run, question } = await ask("plans");
  expect(textOf(question)).toContain("Waiting for <@U0ANA>, <!subteam^S0ONCALL> until");
  expect(buttonsOf(await slack.as("U0ADMIN").ask("/pipelines approvals"))).toEqual(["Show run"]);
  const onCall = slack.as("U0ONCALL");
  await onCall.click(await onCall.ask("/pipelines approvals"), "Approve");
  expect((await run.ended(0)).output).toMatchObject({ approvedBy: "U0ONCALL" });
});

test("a member of a named group can reject, which no retry asks again", async () => {
  const { run, question } = await ask("fees");
  await slack.as("U0ONCALL", "C0DATA").click(question, "Reject");
  expect(await run.ended(0)).toMatchObject({
    state: "failed",
    attempts: 1,
    error: expect.stringMatching(/^Rejected by on-?call/),
  });
});

test("an approval expires, and its buttons go", async () => {
  const { run, question } = await ask("zones");
  await box.advance(2 * 3_600_000);
  expect((await run.ended(0)).error).toContain("expired");
  await expect.poll(() => textOf(question)).toContain("Expired with no answer");
});

test("with no channel each approver is asked directly, and a cancel withdraws every copy", async () => {
  const { run, question } = await ask("maps", "direct", "U0ANA");
  const copy = await slack.message("U0ONCALL", "Publish maps?");
  await run.cancel();
  await run.ended(0);
  for (const message of [question, copy])
    await expect.poll(() => textOf(message)).toContain("No longer needed");
});

test("the message shows text as text, pings nobody else and holds no secret", async () => {
  const run = await begin(box, "publish", { text: `<!channel> ${HOSTILE}`, secret: "launch-code" });
  const question = await slack.message("C0DATA", "quoted");
  expect(textOf(question)).toContain(`${HOSTILE}? [redacted]`);
  expect(slack.pings.map(({ target }) => target)).not.toContain("channel");
  await run.cancel();
  await run.ended(0);
});

test("open approvals can be listed and answered in Slack and through the API, and the first answer stands", async () => {
  const [first, second] = [await ask("first"), await ask("second")];
  const { approvals } = (await (await api("/v1/approvals")).json()) as any;
  const { id } = approvals.find((approval: any) => approval.runId === String(first.run.id));
  expect((await api(`/v1/approvals/${id}`, { decision: "rejected", why: "wrong day" })).status).toBe(200);
  expect((await api(`/v1/approvals/${id}`, { decision: "approved" })).status).toBe(409);
  expect((await first.run.ended(0)).error).toMatch(/^Rejected by token:.*: wrong day$/);

  const analyst = slack.as("U0ANA");
  await analyst.click(await analyst.ask("/pipelines approvals", /1 task waiting/), "Approve");
  await analyst.reply(/Nothing is waiting/);
  expect((await second.run.ended(0)).state).toBe("succeeded");
});
