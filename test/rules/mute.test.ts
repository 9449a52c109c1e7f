import { expect, test } from "vitest";
import { mutingOf, silencingMute } from "../../src/alerts/notify/mute.ts";
import { EVERYONE } from "../../src/model/subscription.ts";
import { incidentOf, muteFor } from "./given-incident.ts";
import { at } from "./given.ts";

const cause = { role: "cause", pipeline: "source", team: "data", partition: "" };
const report = (role) => ({ role, pipeline: "report", partition: "" });
const ana = (target, scope = "pipeline") => muteFor("U0ANA", target, { scope });
const silences = (mute, concerns, owed = false) =>
  silencingMute([mute], "U0ANA", incidentOf(), concerns, owed) !== undefined;

test.each([
  ["their own mute of the pipeline", ana("sour*"), true],
  ["their own mute of its team", ana("data", "team"), true],
  ["their own mute of the incident", ana("41", "incident"), true],
  ["a mute for everyone", muteFor(EVERYONE, "source"), true],
  ["a mute of another pipeline", ana("report"), false],
  ["a mute of another incident", ana("42", "incident"), false],
  ["someone else's mute", muteFor("U0ADMIN", "source"), false],
])("whether %s keeps a failure from a person", (_, mute, expected) => {
  expect(silences(mute, [cause])).toBe(expected);
});

test.each([
  ["also mutes what it blocks", [report("held")], true],
  ["also mutes the deadlines that it puts at risk", [report("at-risk")], true],
  ["does not hide another pipeline's missed deadline", [report("missed")], false],
  ["does not hide that from one who follows both", [cause, report("missed")], false],
])("muting a cause %s", (_, concerns, expected) => expect(silences(ana("source"), concerns)).toBe(expected));

test.each([
  ["gets through a mute of the cause for everyone", muteFor(EVERYONE, "source"), false],
  ["gets through a mute of the incident for everyone", muteFor(EVERYONE, "41", { scope: "incident" }), false],
  ["is stopped by the person's own mute of the cause", ana("source"), true],
  ["is stopped by a mute of the dependant for everyone", muteFor(EVERYONE, "report"), true],
])("a dependant's one warning %s", (_, mute, expected) => {
  expect(silences(mute, [report("at-risk")], true)).toBe(expected);
});

test("someone with two concerns hears again when the first of their mutes ends", () => {
  const mutes = [muteFor("U0ANA", "report", { endsAt: at("12:30") }), ana("source")];
  expect(silencingMute(mutes, "U0ANA", incidentOf(), [cause, report("missed")])).toBe(mutes[0]);
});

test.each([
  ["a person who has muted them all", "U0ANA", [cause], { muted: true, except: [] }],
  ["a person who has muted only some", "U0ANA", [cause, report("held")], { muted: false, except: [] }],
  ["a group, one of whose members may have", "S0TEAM", [cause], { muted: false, except: ["U0ANA"] }],
])("a notice of runs to %s", (_, address, subjects, expected) => {
  expect(mutingOf([ana("source")], address, subjects)).toEqual(expected);
});
