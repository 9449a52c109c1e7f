import { afterAll, expect, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { listReleases } from "../../src/operations/projects/releases.ts";
import { startWithSlack } from "../slack/platform.ts";
import { writeFiles } from "../support/signalbox.ts";
import { buttonsOf, textOf } from "../support/slack.ts";
import { teamFolder, yaml } from "./setup.ts";

const SETTINGS = `admins: [U0ADMIN]
channels: { alerts: C0ALERTS }
teams:
  shop: { owners: [U0OWNER], channel: C0DATA }
  insight: { owners: [U0ANA], channel: C0ANALYTICS }`;
const p = await startWithSlack({ files: { "signalbox.yml": SETTINGS, ...yaml("local") } });
afterAll(() => p.stop());
const { box, slack } = p;
const [owner, analyst] = [slack.as("U0OWNER"), slack.as("U0ANA")];
const releasesOf = async (project: string) =>
  (await listReleases(box.services, SYSTEM, { project })).releases;
const shop = (name: string, more = "", task?: string) => yaml(name, `team: shop\n${more}`, task);

test("the team's channel gets each deploy, owners hear of removals, and those below of a new schedule", async () => {
  const team = await teamFolder(box, "orders", {
    ...shop("orders", 'schedule: "0 2 * * *"'),
    ...shop("spare"),
  });
  await team.deploy();
  const below = await teamFolder(box, "insight", {
    ...yaml("model", "team: insight\nafter: [orders]"),
    ...yaml("summary", 'team: insight\nafter: [model]\nsla: "09:00"'),
  });
  await below.deploy();
  expect(buttonsOf(await slack.message("C0DATA", /Added: orders and spare/))).toEqual([]);

  await team.write({ ...shop("orders", 'schedule: "0 5 * * *"'), "pipelines/spare.yml": null });
  await team.cli(["deploy", "--yes", "--why", "<!channel> later"]);
  const announcement = await slack.message("C0DATA", /Removed: spare/);
  expect(textOf(announcement)).toMatch(
    /orders\* was deployed by the API.*0 2 \* \* \*.\nNow: .0 5 \* \* \*/s,
  );
  expect(JSON.stringify(announcement.blocks)).toContain("&lt;!channel&gt; later");
  expect(buttonsOf(announcement)).toEqual(["Roll back"]);
  await slack.message("U0OWNER", /spare\*, which you own, was removed/);
  expect(textOf(await slack.message("U0ANA", /whose schedule has changed/))).toContain(
    "It affects model and summary (due at 09:00).",
  );

  await team.deploy({ "notes.txt": "" });
  await slack.message("C0DATA", /No definition changed/);
  await box.settle();
  expect(["C0DATA", "C0ANALYTICS", "U0ANA", "U0OWNER"].map((to) => slack.messages(to).length)).toEqual([
    3, 1, 1, 1,
  ]);
});

test("a rollback is previewed and checked, happens once when two people confirm it, and an old button changes nothing", async () => {
  const team = await teamFolder(box, "carts", shop("carts"));
  await team.deploy();
  await team.deploy(shop("baskets"));
  const { release } = await team.deploy(shop("trolleys"));
  expect(buttonsOf(await analyst.ask("/pipelines releases carts"))).toEqual([]);
  expect(buttonsOf(await owner.ask("/pipelines releases Carts"))).toEqual([
    "Roll back",
    "Go back to this",
    "Go back to this",
  ]);
  expect(textOf(await analyst.ask("/pipelines rollback carts"))).toContain(
    "Only the owners of its pipelines",
  );
  expect(textOf(await owner.ask("/pipelines rollback crats"))).toContain('Did you mean "carts"?');
  expect(textOf(await owner.ask("/pipelines rollback"))).toContain("Which project?");
  expect(textOf(await owner.ask(`/pipelines rollback carts to ${release.id - 2}`))).toContain(
    "Removed: baskets and trolleys",
  );

  const people = [owner, p.admin];
  const previews = [];
  for (const person of people)
    previews.push(await person.ask("/pipelines rollback carts it breaks the join"));
  expect(textOf(previews[0])).toContain("Removed: trolleys");
  expect(await releasesOf("carts")).toHaveLength(3);
  await Promise.all(people.map((person, index) => person.click(previews[index], "Roll back")));
  const outcome = ({ ephemeralTo, text }) => !!ephemeralTo && /Rolled back|Nothing was changed/.test(text);
  const replies = await Promise.all(people.map((person) => person.reply(outcome)));
  expect(replies.filter(({ text }) => text.includes("Rolled back"))).toHaveLength(1);
  for (const channel of ["C0DATA", "C0GENERAL"])
    await slack.message(channel, /carts\* was rolled back.*it breaks the join/s);

  await owner.click(await slack.message("C0DATA", /Added: trolleys/), "Roll back");
  await owner.reply(/Nothing was changed.*has since been rolled back/);
  expect((await releasesOf("carts")).map(({ restores }) => restores)).toEqual([
    release.id - 1,
    null,
    null,
    null,
  ]);
});

test("an owner answers a likely rename, and the question then shows who did", async () => {
  const daily = 'schedule: "0 2 * * *"\nstart: 2027-03-04';
  const team = await teamFolder(box, "stock", shop("stock", daily));
  await team.deploy({}, "--yes");
  await box.tick();
  await box.settle();
  await team.deploy({ "pipelines/stock.yml": null, ...shop("inventory", daily) }, "--yes");
  const question = await slack.message("C0DATA", /Is \*inventory\* the pipeline \*stock\*, renamed\?/);
  expect(buttonsOf(await owner.ask("/pipelines releases stock"))).toContain("No, run 2 past slots");
  await analyst.click(question, "Yes, keep its history");
  await analyst.reply(/Only its owners/);
  await owner.click(question, "Yes, keep its history");
  for (const to of ["C0DATA", "U0OWNER"])
    expect(
      buttonsOf(await slack.message(to, /is now \*inventory\*, with its history, says .*U0OWNER/)),
    ).toEqual([]);
  expect((await box.runs("inventory")).map(({ state }) => state)).toEqual([
    "succeeded",
    "succeeded",
    "scheduled",
  ]);
});

test("an incident names a deploy from shortly before and offers to roll it back, unless the pipeline has worked since", async () => {
  const task = 'script: "test $OK = yes", env: { OK: "{{ params.ok }}" }';
  const pipelines = (names: string[]) =>
    Object.assign({}, ...names.map((name) => shop(name, "params: { ok: { default: nope } }", task)));
  const team = await teamFolder(box, "tills", pipelines(["early", "nightly"]));
  await team.deploy();
  await team.deploy(pipelines(["proven"]), "--why Tidy");
  const incidentOf = async (name: string) => {
    await box.finished((await box.trigger(name)).id);
    return slack.message("C0DATA", new RegExp(`${name}\\*? failed`));
  };
  await box.advance(10 * 60_000);
  const incident = await incidentOf("early");
  expect(textOf(incident)).toMatch(
    /tills\* was deployed by the API \(environment\) 10 min before this.*Tidy/,
  );

  await box.finished((await box.trigger("proven", { params: { ok: "yes" } })).id);
  await box.advance(5 * 3_600_000);
  expect(textOf(await incidentOf("proven"))).not.toContain("was deployed");
  expect(buttonsOf(await incidentOf("nightly"))).toContain("Roll back");

  await owner.click(incident, "Roll back");
  await owner.click(await owner.reply(/Removed: proven/), "Roll back");
  await slack.message("C0DATA", /tills\* was rolled back.*U0OWNER/);
});

test("the admins are told once of a restart with reverted definitions, and can go back to them", async () => {
  const restartWith = (more = "") => box.restart(() => writeFiles(box.dir, yaml("local", more)));
  await restartWith("description: newer");
  await restartWith();
  await restartWith();
  const notice = await slack.message("U0ADMIN", /definitions are not in effect/);
  await box.settle();
  expect(slack.messages("U0ADMIN").filter((one) => /not in effect/.test(textOf(one)))).toHaveLength(1);
  const admin = slack.as("U0ADMIN");
  await admin.click(notice, "Go back to release 1");
  await admin.click(await admin.reply(/Changed: local/), "Roll back");
  const local = async () => (await box.services.engine.catalog()).pipelines.get("local");
  await expect.poll(async () => (await local()).description).toBeUndefined();
});
