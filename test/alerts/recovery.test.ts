import { afterAll, beforeAll, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { MINUTE } from "../../src/model/clock.ts";
import { postEvent } from "../../src/operations/runs/trigger.ts";
import { failedRunsOf, listIncidents } from "../../src/operations/alerts/incidents.ts";
import { textOf } from "../support/slack.ts";
import { type Hub, openHub } from "./hub.ts";

let hub: Hub;
const params = { city: {}, url: { default: "https://a.example.com" } };

beforeAll(async () => {
  hub = await openHub([
    { name: "export", params },
    { name: "connect", params, subject: "{{ params.city | downcase }}" },
    { name: "named", params, subject: "{{ params.city }}" },
    { name: "lead", params },
    { name: "follow", after: "lead" },
    { name: "abandoned", owners: ["U0OWNER"] },
    { name: "file", period: "day", waits: true },
  ]);
});
afterAll(() => hub.close());

async function run(name: string, values: object, failing?: string) {
  if (failing) hub.errors.set(failing, "connection refused");
  const started = await hub.box.trigger(name, { params: values });
  await hub.box.settle();
  hub.errors.clear();
  await hub.box.advance(MINUTE);
  return started;
}

const openFor = (topic: string) => listIncidents(hub.box.services, SYSTEM, { topic, state: "open" });

test("a failed ad hoc run recovers only by a later success with the same parameters", async () => {
  await run("export", { city: "Austin" }, "export");
  const denver = await run("export", { city: "Denver" }, "export");
  await run("export", { city: "Boston" });
  await run("export", { city: "Denver", url: "https://b.example.com" });
  await run("export", { city: "Austin" });
  const [incident] = await openFor("export");
  expect(await failedRunsOf(hub.box.services, SYSTEM, incident!.id)).toEqual([denver.id]);
  await run("export", { city: "Denver" });
  expect(await openFor("export")).toEqual([]);
});

test("with a subject, a corrected try recovers it, and another subject does not", async () => {
  await run("connect", { city: "Austin" }, "connect");
  await run("connect", { city: "Denver" });
  expect(await openFor("connect")).toHaveLength(1);
  await run("connect", { city: "AUSTIN", url: "https://b.example.com" });
  expect(await openFor("connect")).toEqual([]);
});

test("an incident names the subjects of its runs, and those still to recover", async () => {
  const alert = () => hub.alerts().find((text) => text.includes("*named*"));
  await run("named", { city: "Austin" }, "named");
  expect(alert()).toMatch(/\*named\* failed · 1 Feb, Austin/);
  await run("named", { city: "<!here>" }, "named");
  await expect.poll(alert).toContain("2 runs have failed this way, for <!here> and Austin.");
  await hub.slack.as("U0OWNER").ask("/pipelines incidents named", /named\* \(<!here> and Austin\) failing/);
  await run("named", { city: "<!here>" });
  await expect.poll(alert).toContain("for Austin. 1 of 2 have recovered.");
  expect(hub.slack.pings.filter(({ target }) => target === "here")).toEqual([]);
});

test("a follower is about whatever its parent was about", async () => {
  await run("lead", { city: "Austin" }, "follow");
  await run("lead", { city: "Denver" });
  expect(await openFor("follow")).toHaveLength(1);
  await run("lead", { city: "Austin" });
  expect(await openFor("follow")).toEqual([]);
});

test("an owner closes an incident that nobody will mend, and the next failure alerts anew", async () => {
  const about = () => hub.slack.messages("C0ALERTS").filter((one) => textOf(one).includes("*abandoned*"));
  await run("abandoned", {}, "abandoned");
  const owner = hub.slack.as("U0OWNER");
  await owner.click(about()[0]!, "Close incident");
  await owner.submit(await owner.modal(/Reports count/), {});
  await expect.poll(() => textOf(about()[0]!)).toContain("Closed by <@U0OWNER>");
  await run("abandoned", {}, "abandoned");
  expect(about()).toHaveLength(2);
});

test("a day that fails after a later day has succeeded is not called recovered", async () => {
  const post = async (day: string, status: "succeeded" | "failed") => {
    await postEvent(hub.box.services, SYSTEM, { name: "file", id: day, at: new Date(`2027-${day}`), status });
    await hub.box.settle();
    await hub.box.advance(MINUTE);
  };
  await hub.box.liveUntil("2027-02-03T01:00Z");
  await post("02-03", "succeeded");
  await post("02-02", "failed");
  expect(await openFor("file")).toHaveLength(1);
  await hub.box.liveUntil("2027-02-04T01:00Z");
  await post("02-04", "succeeded");
  expect(await openFor("file")).toEqual([]);
});
