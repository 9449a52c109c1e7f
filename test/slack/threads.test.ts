import { afterAll, beforeAll, expect, test } from "vitest";
import { writeFiles } from "../support/signalbox.ts";
import { buttonsOf, type Message, textOf } from "../support/slack.ts";
import { DATA_PLATFORM, type Platform, startWithSlack } from "./platform.ts";

let platform: Platform;
let incident: Message;
const inThread = (parent: Message, match: RegExp) => (message: Message) =>
  message.thread_ts === parent.ts && match.test(textOf(message));
const audited = (action: string) =>
  platform.box.services.db.query("select * from audit where action = $1", [action]);

beforeAll(async () => {
  platform = await startWithSlack({ files: { "pipelines/platform.yml": DATA_PLATFORM } });
  const { box, slack } = platform;
  await box.settle();
  await writeFiles(box.dir, { broken: "" });
  await box.moveTo("2027-03-06T02:00:00Z");
  await box.settle();
  incident = await slack.message("C0ALERTS", /ingest.* failed/);
});
afterAll(() => platform.stop());

test("why, in an incident's thread, explains its run there for everyone", async () => {
  const { slack } = platform;
  await slack.as("U0MEMBER", "C0ALERTS").say("@Signalbox why did this fail?", incident);
  const answer = await slack.message("C0ALERTS", inThread(incident, /connection refused/));
  expect(textOf(answer)).toContain("6 Mar");
});

test("logs, which guests in the channel may not read, are shown in the thread to the asker alone", async () => {
  const member = platform.slack.as("U0MEMBER", "C0ALERTS");
  await member.say("hey @Signalbox, logs extract", incident);
  expect(await member.reply(inThread(incident, /extracting/))).toMatchObject({ ephemeralTo: "U0MEMBER" });
});

test("ack is refused privately to a guest, and acknowledges for an owner", async () => {
  const { slack } = platform;
  const guest = slack.as("U0GUEST", "C0ALERTS");
  await guest.say("@Signalbox ack", incident);
  expect(await guest.reply(inThread(incident, /Guests/))).toMatchObject({ ephemeralTo: "U0GUEST" });

  await slack.as("U0OWNER", "C0ALERTS").say("@Signalbox ack", incident);
  await slack.message("C0ALERTS", inThread(incident, /U0OWNER.* acknowledged/));
  await slack.message(
    "C0ALERTS",
    (message) => message === incident && /Acknowledged by/.test(textOf(message)),
  );
});

test("mute 2h mutes that incident: for everyone if the person may, or else for them", async () => {
  const { slack, box } = platform;
  const mutes = () =>
    box.services.db.query("select recipient, scope, ends_at from mutes where ends_at > $1 order by id", [
      box.clock.now(),
    ]);
  slack.workspace.addUser({ id: "U0READER", name: "reader" });
  const reader = slack.as("U0READER", "C0ALERTS");
  await reader.say("@Signalbox mute 2h", incident);
  await reader.reply(inThread(incident, /muted for you/));
  const owner = slack.as("U0OWNER", "C0ALERTS");
  await owner.say("@Signalbox mute 2h", incident);
  await slack.message("C0ALERTS", inThread(incident, /Muted by/));
  const muted = { scope: "incident", endsAt: new Date("2027-03-06T04:00:00Z") };
  expect(await mutes()).toEqual([
    { recipient: "U0READER", ...muted },
    { recipient: "everyone", ...muted },
  ]);

  await owner.say("@Signalbox unmute", incident);
  await slack.message("C0ALERTS", inThread(incident, /unmuted/));
  expect(await mutes()).toEqual([{ recipient: "U0READER", ...muted }]);
});

test("rerun downstream previews the incident's run, and its progress is in the thread", async () => {
  const { slack, box } = platform;
  await writeFiles(box.dir, { broken: null });
  const owner = slack.as("U0OWNER", "C0ALERTS");
  await owner.say("@Signalbox rerun downstream except report", incident);
  const preview = await owner.reply(inThread(incident, /This reruns/));
  expect(textOf(preview)).toContain("6 Mar");
  await owner.click(preview, "Rerun");
  await slack.message("C0ALERTS", inThread(incident, /Rerun by/));
  await box.settle();
  expect((await box.runs("ingest")).find(({ date }) => date === "2027-03-06")).toMatchObject({
    state: "succeeded",
    generation: 2,
  });
});

test("cancel, in a run's thread, stops that run and never another", async () => {
  const { slack, box, admin } = platform;
  await admin.say("@Signalbox trigger hold");
  const card = await slack.message("C0GENERAL", (message) => buttonsOf(message).includes("Cancel"));
  await box.trigger("hold");
  await admin.say("@Signalbox cancel because it is a duplicate", card);
  await slack.message("C0GENERAL", inThread(card, /cancelled.*it is a duplicate/));
  await box.settle();
  await admin.say("@Signalbox cancel", card);
  await admin.reply(inThread(card, /no such run under way/));
  expect((await box.runs("hold")).map(({ state }) => state)).toEqual(["cancelled", "running"]);
  await admin.say("@Signalbox ack", card);
  await admin.reply(inThread(card, /no open incident/i));
});

test("a direct message is a command, with a lasting answer that its buttons replace", async () => {
  const owner = platform.slack.as("U0OWNER", "U0OWNER");
  await owner.say("rerun ingest 4 Mar");
  const preview = await owner.reply(/4 Mar/);
  expect(platform.slack.messages("U0OWNER")).toContain(preview);
  await owner.click(preview, "Cancel");
  expect(await owner.reply("Nothing was changed")).toBe(preview);
});

test("a command that needs a form offers a button, which holds no secret", async () => {
  const { admin, slack } = platform;
  const talk = await slack.as("U0ANA").say("Could someone say hello?");
  await admin.say("@Signalbox trigger greet times=3 token=hunter2", talk);
  const offer = await admin.reply(inThread(talk, /form/));
  expect(JSON.stringify(offer)).not.toContain("hunter2");
  await admin.click(offer, "Open the form");
  await admin.submit(await admin.modal(/city/i), { City: "Oslo" });
  await slack.message("C0GENERAL", inThread(talk, /greet/));
  expect((await platform.box.runs("greet"))[0]!.params).toMatchObject({ city: "Oslo", times: 3 });
});

test("talk about Signalbox, an edit and Signalbox's own words are not commands", async () => {
  const { admin, slack } = platform;
  const said = await admin.say("do not tell @Signalbox pause model");
  await admin.reply(/begin with/);
  await slack.person("U0ADMIN").edit(said, "@Signalbox pause model");
  await slack.person("U0BOT").say("D0ADMIN", "pause model");
  await admin.say("@Signalbox");
  await admin.reply(/Start and rerun/);
  expect(await audited("pause")).toEqual([]);
  expect(slack.callsTo("users.info").filter((call) => JSON.stringify(call).includes("U0BOT"))).toEqual([]);
});

test("a mention that Slack delivers again after a restart acts once", async () => {
  const { admin, slack, box } = platform;
  const said = await admin.say("@Signalbox mute model 1h");
  await admin.reply(/muted for you/);
  const before = await audited("mute");
  await box.restart();
  await slack.person("U0ADMIN").tellApp(said);
  await admin.say("@Signalbox help");
  await admin.reply(/Start and rerun/);
  await box.settle();
  expect(await audited("mute")).toEqual(before);
});

test("the shortcuts open the forms for a rerun and for a city", async () => {
  const { admin } = platform;
  await admin.shortcut("Rerun");
  expect((await admin.modal()).callback_id).toBe("form.rerun");
  await admin.closeModal();
  await admin.shortcut("Onboard a city");
  await admin.modal(/Operator/);
});
