import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { startSampleOperator } from "../../sandbox/mds/operator.ts";
import { settingsFile } from "../markets/setup.ts";
import { textOf } from "../support/slack.ts";
import { DATA_PLATFORM, type Platform, startWithSlack } from "./platform.ts";

// The main flows in a workspace that is less obliging than the sandbox is by default.

let p: Platform;
let operator: Awaited<ReturnType<typeof startSampleOperator>>;
beforeAll(async () => {
  p = await startWithSlack(
    { files: { ...settingsFile(), "pipelines/platform.yml": DATA_PLATFORM }, now: "2027-03-03T00:00:00Z" },
    {
      channels: [
        { id: "C0SECRET", name: "secret", private: true, botIsMember: false },
        { id: "C0OPEN", name: "open", botIsMember: false },
      ],
    },
  );
  operator = await startSampleOperator({ now: () => p.box.clock.now(), tripsPerHour: 10 });
  await p.box.liveUntil("2027-03-05T06:00:00Z");
});
afterAll(async () => {
  await p.box.stop();
  await Promise.all([p.slack.close(), operator.close()]);
});
beforeEach(() => {
  Object.assign(p.slack.workspace.rules, { uploadMs: 0, uploadsDisabled: false, plainPrivateReplies: false });
});

const hasImage = ({ blocks }) => blocks.some(({ type }) => type === "image");
const inSecret = () => p.slack.as("U0ADMIN", "C0SECRET");
const INVITE_ME = /\/invite @Signalbox/;

async function onboard(city: string, zone: string) {
  await inSecret().command(`/onboard-city ${city}`);
  const { errors } = await inSecret().submit(await inSecret().modal(/MDS URL/), {
    Operator: "Acme",
    "Time zone": zone,
    "MDS URL": operator.cityUrl(city),
    "MDS token": operator.token,
    "Days of history": "1",
  });
  expect(errors).toBeUndefined();
  await inSecret().reply(INVITE_ME);
  return p.slack.message("U0ADMIN", new RegExp(`${city}.*km².*GeoJSON`, "s"));
}

describe("in a private channel without the bot", () => {
  test("a rerun with downstream runs, and says where its progress went", async () => {
    const preview = await inSecret().ask("/rerun ingest yesterday downstream", /This reruns/);
    await inSecret().click(preview, "Leave some out");
    await inSecret().submit(await inSecret().modal(/report/));
    expect(textOf(await inSecret().reply(INVITE_ME))).toMatch(/direct messages/);
    await p.slack.message("U0ADMIN", /3 of 3 succeeded/);
  });

  test.each([
    ["/trigger greet city=Austin", /greet.*succeeded/],
    ["/pipelines pause hold for 1h", /paused/i],
    ["/pipelines report here", /runs succeeded/],
  ])("%s asks for an invitation, and answers by direct message", async (command, answer) => {
    expect(textOf(await inSecret().ask(command, INVITE_ME))).toMatch(/direct messages/);
    await p.slack.message("U0ADMIN", answer);
  });

  test("subscribing the channel is refused until the bot is invited", async () => {
    const subscribed = () =>
      p.box.services.db.query("select from subscriptions where recipient = 'C0SECRET'");
    await inSecret().ask("/subscribe ingest here", INVITE_ME);
    expect(await subscribed()).toEqual([]);
    p.slack.workspace.channels.get("C0SECRET")!.botIsMember = true;
    await inSecret().ask("/subscribe ingest here", /C0SECRET/);
    p.slack.workspace.channels.get("C0SECRET")!.botIsMember = false;
    expect(await subscribed()).toHaveLength(1);
  });

  test("the digest can be read, and subscribed to for oneself", async () => {
    Object.assign(p.slack.workspace.rules, { uploadsDisabled: true, plainPrivateReplies: true });
    await inSecret().ask("/pipelines digest", /runs succeeded/);
    await p.slack.as("U0ANA", "C0SECRET").ask("/subscribe digest");
    await p.box.liveUntil("2027-03-06T18:00:00Z");
    await p.slack.message("U0ANA", /Saturday 6 March.*runs succeeded/s);
  });

  test("a city is onboarded while uploads take 5 s, and its map follows", async () => {
    p.slack.workspace.rules.uploadMs = 5000;
    const progress = await onboard("Louisville", "America/New_York");
    await p.slack.message("U0ADMIN", (each) => each === progress && hasImage(each));
  });

  test("a city is onboarded while uploads are disabled", async () => {
    p.slack.workspace.rules.uploadsDisabled = true;
    await onboard("Austin", "America/Chicago");
    await p.slack.message("U0ADMIN", /Austin.*could not be shown \(file_uploads_disabled\)/s);
  });
});

test("a report in a public channel without the bot sends its CSV by direct message", async () => {
  await p.slack.as("U0OWNER", "C0OPEN").command("/pipelines report here");
  await p.slack.message("C0OPEN", /runs succeeded/);
  await p.slack.message("U0OWNER", ({ files }) => files?.length === 1);
});

describe("a private reply", () => {
  test("does not wait for its picture, which follows when it is ready", async () => {
    p.slack.workspace.rules.uploadMs = 60_000;
    const uploads = p.slack.callsTo("files.info").length;
    await p.admin.ask("/pipelines lineage model", /Reads.*ingest/);
    await expect.poll(() => p.slack.callsTo("files.info").length).toBeGreaterThan(uploads);
    for (const file of p.slack.workspace.files.values()) file.readyAt = 0;
    expect(await p.admin.reply(hasImage)).toMatchObject({ ephemeralTo: "U0ADMIN" });
  });

  test("says why its picture is missing", async () => {
    p.slack.workspace.rules.uploadsDisabled = true;
    await p.admin.ask("/pipelines lineage model", /could not be shown \(file_uploads_disabled\)/);
  });

  test("reads well where it may hold no picture, table or chart", async () => {
    p.slack.workspace.rules.plainPrivateReplies = true;
    await p.admin.ask("/pipelines history ingest", /4 Mar.*succeeded/i);
    await p.admin.ask("/pipelines lineage ingest tasks", /load.*after.*extract/);
    await p.admin.reply(/picture is in your direct messages/);
    await p.slack.message("U0ADMIN", (each) => hasImage(each) && /task graph/.test(each.text));
  });
});

test("a form shows its words at once, and its picture when that is ready", async () => {
  const card = await p.admin.ask("/pipelines lineage ingest", /Feeds/);
  await p.admin.reply(hasImage);
  const home = await p.admin.openHome();
  home.blocks = card.blocks;
  p.slack.workspace.rules.uploadMs = 1000;
  await p.admin.click(home, "Task graph");
  await p.admin.modal(/extract[^]*on its way/);
  await p.admin.modal(hasImage);
});

test("the zone picker puts the city's zone first, although Slack sends it no form values", async () => {
  await p.admin.command("/onboard-city Lisbon");
  const [first] = await p.admin.search(await p.admin.modal(/MDS URL/), "Time zone", "");
  expect(first!.value).toBe("Europe/Lisbon");
});
