import { afterAll, beforeAll, expect, test } from "vitest";
import { MINUTE } from "../../src/model/clock.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { startSlack, type TestSlack } from "../support/slack.ts";
import { begin, projectOf, runTask } from "./project.ts";

let box: TestSignalbox;
let slack: TestSlack;

beforeAll(async () => {
  slack = await startSlack({ clock: { now: () => box?.clock.now() ?? new Date("2027-02-01T00:00:00Z") } });
  const jobs = {
    say: { slack: { channel: "#data", text: "{{ params.text }}" } },
    ping: { slack: { channel: "data", text: "Key {{ params.secret }}", mention: "@analyst" } },
    anywhere: { slack: { channel: "{{ params.text }}", text: "Hello" }, retries: 2 },
    thread: {
      tasks: {
        job: { slack: { channel: "#data", text: "Loading" } },
        half: { slack: { thread: "{{ tasks.job.output }}", text: "Half" } },
        all: { slack: { thread: "{{ tasks.half.output }}", text: "All" } },
      },
    },
  };
  box = await startTestSignalbox({ files: projectOf(jobs), env: slack.env });
  await slack.connected();
});
afterAll(async () => {
  await box.stop();
  await slack.close();
});

const posted = (text: string) => slack.messages("C0DATA").filter((message) => message.text.includes(text));

test("a value pings nobody, a secret is masked, and only the people in mention are named", async () => {
  const { output } = await runTask(box, "say", { text: "<!channel> @here <https://a.test|b>" });
  const [message] = posted("@here");
  expect(output).toEqual({ channel: "C0DATA", ts: message!.ts, thread: message!.ts });
  expect(message!.blocks![0]).toMatchObject({
    text: { text: "&lt;!channel&gt; @here &lt;https://a.test|b&gt;", verbatim: true },
  });
  await runTask(box, "ping", { secret: "a-long-secret" });
  expect(posted("Key")[0]!.text).toMatch(/^<@U0ANA> Key /);
  expect(JSON.stringify(posted("Key"))).not.toContain("a-long-secret");
});

test("a task's output leads later ones into its thread", async () => {
  await runTask(box, "thread");
  expect(slack.thread(posted("Loading")[0]!).map(({ text }) => text)).toEqual(["Half", "All"]);
});

test("a channel that cannot be posted in fails the task with the cause, and is not retried", async () => {
  expect(await runTask(box, "anywhere", { text: "#analytics" })).toMatchObject({
    output: { channel: "C0ANALYTICS" },
  });
  expect(await runTask(box, "anywhere", { text: "#nowhere" })).toMatchObject({
    attempts: 1,
    error: expect.stringContaining("cannot post in #nowhere (channel_not_found)"),
  });
});

test("through an outage and a restart a message is posted once, and a cancelled one never", async () => {
  slack.faults.outage();
  const [kept, dropped] = [
    await begin(box, "say", { text: "kept" }),
    await begin(box, "say", { text: "dropped" }),
  ];
  await kept.suspended();
  await dropped.suspended();
  await dropped.cancel();
  expect((await dropped.ended()).state).toBe("cancelled");
  await box.restart(() => slack.faults.clear());
  expect((await kept.ended()).state).toBe("succeeded");
  await box.advance(MINUTE);
  await box.settle();
  expect([posted("kept").length, posted("dropped").length]).toEqual([1, 0]);
});
