import { expect, test } from "vitest";
import { readMute, readSubscription } from "../../src/model/grammar/alerts.ts";
import { readPauseTarget, readPauseWords } from "../../src/model/grammar/pauses.ts";
import { splitTarget } from "../../src/model/grammar/targets.ts";
import { readWindow } from "../../src/model/grammar/windows.ts";

const NOW = new Date("2027-03-05T12:00Z");
const isName = (word) => word === "ingest";
const mute = (text) => readMute(text.split(" "), isName, NOW, "UTC");
const pauseWindow = (text) => readWindow(readPauseWords(text.split(" ")), NOW, "UTC");

test.each(["team:ml", "Team=ml", "team: ml", "team ml", "--team ml", "--team=ml"])(
  "%s is the same target for a pause, a mute and a subscription",
  (text) => {
    expect(readPauseTarget(text)).toEqual({ kind: "team", target: "ml" });
    for (const topic of [mute(text).topic, ...readSubscription(text.split(" "), isName).topics])
      expect(splitTarget(topic!)).toEqual({ prefix: "team", name: "ml" });
  },
);

test.each([
  ["for 2h", "2027-03-05T14:00Z"],
  ["--for=2h", "2027-03-05T14:00Z"],
  ["until mon", "2027-03-08T00:00Z"],
  ["till tomorrow 6am", "2027-03-06T06:00Z"],
])("%s ends a pause and a mute at the same time", (text, end) => {
  expect(pauseWindow(`ingest ${text}`).until).toEqual(new Date(end));
  expect(mute(`ingest ${text}`)).toMatchObject({ topic: "ingest", until: new Date(end) });
});

test.each([
  ["region:eu 2h", "region:eu", "2h"],
  ["team ml 2 hours from 22:00", "team ml", "2 hours"],
  ["ingest an hour because of the upgrade", "ingest", "an hour"],
  ["pool 2d", "pool 2d", undefined],
  ["region: 2d", "region: 2d", undefined],
  ["partition:district 9", "partition:district 9", undefined],
])("a pause of %s needs no word before its length", (text, target, until) => {
  expect(readPauseWords(text.split(" "))).toMatchObject({ target, until });
});

test("from is always a start: a pause's length counts from it, and a mute refuses it", () => {
  expect(pauseWindow("ingest from 22:00 for 2h")).toEqual({
    from: new Date("2027-03-05T22:00Z"),
    until: new Date("2027-03-06T00:00Z"),
  });
  expect(() => mute("ingest from mon")).toThrow("A mute begins now");
});
