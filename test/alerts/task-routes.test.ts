import { afterAll, beforeAll, expect, test } from "vitest";
import { type Platform, startWithSlack } from "../slack/platform.ts";
import { buttonsOf, textOf } from "../support/slack.ts";
import { startSmtp } from "../support/smtp.ts";

const PIPELINES = `
name: chatty
warnings: each
alerts: { email: cron@example.com }
params: { say: { required: false } }
defaults: { onPrint: warn }
tasks:
  run: { env: { SAY: "{{ params.say }}", KEY: { env: CHATTY_KEY } }, script: 'test -z "$SAY" || { echo "$SAY"; echo "key $KEY" >&2; }' }
  rest: { wait: 0s }
---
name: daily
tasks:
  run: { script: "echo '<!channel> hello'", onPrint: warn }
---
name: shared
alerts: { email: all@example.com }
tasks:
  first: { script: echo no disk; exit 1, owners: U0ANA, alerts: { channel: C0GENERAL, email: first@example.com } }
  second: { needs: first, if: always, script: echo no route; exit 1 }
---
name: stalled
schedule: "10,20 0 * * *"
onOverlap: warn
alerts: { email: stalled@example.com }
tasks:
  run: { wait: 15m }
---
name: watchers
params: { people: { type: json }, hidden: { type: secret, required: false } }
tasks:
  tell: { slack: { channel: C0GENERAL, text: Backfill done, mentionFrom: "{{ params.people }}" } }
  hush: { slack: { channel: C0DATA, text: "Run {{ run.id }}", mentionFrom: "{{ params.hidden }}" } }
---
name: source
tasks:
  build: { forEach: [0, 1], env: { CODE: "{{ item }}" }, script: exit $CODE }
  swap: { follows: build, script: "true" }
---
name: feed
schedule: "30 0 * * *"
tasks:
  run: { script: exit 1 }
---
name: reader
after: [{ pipeline: feed, onFailure: fail }]
tasks:
  run: { script: "true" }
---
name: noted
defaults: { onPrint: warn }
tasks:
  silent: { script: "sleep 600 >/dev/null 2>&1 &" }
  long: { needs: silent, script: seq 1000 }
`;

let p: Platform;
let smtp: Awaited<ReturnType<typeof startSmtp>>;
beforeAll(async () => {
  smtp = await startSmtp();
  const settings = "admins: [U0ADMIN]\nchannels: { alerts: C0ALERTS }\nemail: { from: alerts@example.com }";
  p = await startWithSlack({
    files: { "signalbox.yml": settings, "pipelines/all.yml": PIPELINES },
    env: { ...smtp.env, CHATTY_KEY: "hunter2-hunter2" },
    now: "2027-02-01T00:00:00Z",
  });
});
afterAll(() => p.stop().finally(smtp.close));

const mailTo = (address: string): string[] =>
  smtp.emails.filter(({ mail }) => JSON.stringify(mail.to).includes(address)).map(({ mail }) => mail.text!);

async function run(pipeline: string, params = {}): Promise<void> {
  await p.box.finished((await p.box.trigger(pipeline, { params })).id);
  await p.box.advance(3000);
  await p.box.settle();
}

test("each run that prints is mailed, with its secrets masked, and a silent one is not", async () => {
  for (const say of ["one", "", "two"]) await run("chatty", { say });
  await expect
    .poll(() => mailTo("cron@").sort())
    .toEqual([
      expect.stringMatching(/printed:\n\none\nkey \[redacted\]/),
      expect.stringContaining("two\nkey"),
    ]);
});

test("by default Slack hears once a day, and what was printed pings nobody", async () => {
  await run("daily");
  await run("daily");
  await p.slack.message("C0ALERTS", /daily.* printed something.*hello/s);
  const posts = p.slack.calls.filter(
    (call) => call.method === "chat.postMessage" && JSON.stringify(call).includes("hello"),
  );
  expect(posts).toHaveLength(1);
  expect(JSON.stringify(posts)).not.toContain("<!channel>");
});

test("a task's failure goes to its own people, and a later one in the same run still reaches the others", async () => {
  await run("shared");
  expect(JSON.stringify(await p.slack.message("C0GENERAL", /shared.*no disk/s))).toContain("<@U0ANA>");
  await p.slack.message("U0ANA", /Sent because you own the task first of shared/);
  await p.slack.message("C0ALERTS", /shared.* has another failed task.*no route/s);
  await expect.poll(() => mailTo("first@")).toEqual([expect.stringContaining("no disk")]);
  await expect.poll(() => mailTo("all@")).toEqual([expect.stringContaining("no route")]);
});

test("data may name single people to mention, and nothing wider", async () => {
  await run("watchers", {
    people: [
      "U0ANA",
      "ops-admin@example.com",
      "S0OPS",
      "@here",
      "nobody@example.com",
      null,
      5,
      { id: "U0OPS" },
    ],
  });
  const message = await p.slack.message("C0GENERAL", /Backfill done/);
  expect(new Set(JSON.stringify(message).match(/<[@!][^>]*>/g))).toEqual(new Set(["<@U0ANA>", "<@U0ADMIN>"]));
});

test.each(["U0MEMBER", "member@example.com"])(
  "the secret %s is neither mentioned nor looked up",
  async (hidden) => {
    const { id } = await p.box.trigger("watchers", { params: { people: [], hidden } });
    expect((await p.box.finished(id)).state).toBe("succeeded");
    await p.slack.message("C0DATA", new RegExp(`Run ${id}`));
    expect(JSON.stringify(p.slack.calls)).not.toMatch(/U0MEMBER|member@/);
  },
);

test("Signalbox's own notes are not prints, and Slack gets only the ends of a long one", async () => {
  await run("noted");
  const lines = textOf(await p.slack.message("C0ALERTS", /noted.*`long` printed/s)).split("\n");
  expect(lines.filter((line) => /^\d+$/.test(line))).toHaveLength(20);
  expect(lines).toEqual(expect.arrayContaining(["1", "…", "1000"]));
  expect(p.slack.messages("C0ALERTS").map(textOf).join()).not.toContain("`silent`");
});

test("a slot that is skipped with onOverlap: warn is told", async () => {
  await p.box.liveUntil("2027-02-01T00:21:00Z");
  expect(textOf(await p.slack.message("C0ALERTS", /stalled.* skipped a slot/))).toContain("still going");
  await expect.poll(() => mailTo("stalled@")).toHaveLength(1);
});

test("the alert of a run that gave up on its parent leads to the cause, since it has no log", async () => {
  await p.box.liveUntil("2027-02-01T00:31:00Z");
  const alert = await p.slack.message("C0ALERTS", /reader.* failed/);
  expect(buttonsOf(alert)).not.toContain("Logs");
  const admin = p.slack.as("U0ADMIN");
  await admin.click(alert, "Why?");
  await admin.reply(/needs feed.*run failed/s);
});

test("a step of a chain that ran for some items is not called not run", async () => {
  await run("source");
  expect(textOf(await p.slack.as("U0ADMIN").ask("/pipelines show source"))).toContain(
    "swap · 1 of 2 items done, 1 held up by a failure",
  );
});
