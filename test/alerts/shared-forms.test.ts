import { afterAll, expect, test } from "vitest";
import { openHub } from "./hub.ts";

const hub = await openHub([{ name: "export", owners: ["U0OWNER"] }]);
const people = ["U0OWNER", "U0OPS"].map((id) => hub.slack.as(id));
const [owner, ops] = people;
afterAll(() => hub.close());

const stored = (text) => hub.box.services.db.query(text);

test("an incident's form saves only what was changed in it, and warns before replacing another's note", async () => {
  hub.errors.set("export", "disk full");
  await hub.run("export");
  const alert = await hub.slack.message("C0ALERTS", /disk full/);
  const bothOpen = () =>
    Promise.all(
      people.map(async (person) => {
        await person.click(alert, "Cause and note");
        return person.modal(/Reports count/);
      }),
    );

  let [first, second] = await bothOpen();
  await owner.submit(first, { Note: "The vendor was late" });
  await ops.submit(second, { Cause: "Bad or missing data" });
  expect(await stored("select cause, note from incidents")).toEqual([
    { cause: "data", note: "The vendor was late" },
  ]);

  [first, second] = await bothOpen();
  await owner.submit(first, { Note: "The vendor sent nothing" });
  await ops.submit(second, { Note: "Asked the vendor" });
  await ops.modal(/while this form was open.*The vendor sent nothing/s);
  expect(await stored("select note from incidents")).toEqual([{ note: "The vendor sent nothing" }]);
  await ops.submit(second);
  expect(await stored("select note from incidents")).toEqual([{ note: "Asked the vendor" }]);
});

test("a subscription's form warns when its kinds were changed meanwhile", async () => {
  await hub.follow("U0OWNER", "export", "failure");
  await owner.click(await owner.ask("/subscribe export failure", /already/), "Change");
  const form = await owner.modal(/Change subscription/);
  await hub.follow("U0OWNER", "export", "sla");
  await owner.submit(form, { kinds: ["Successes"] });
  const warned = await owner.modal(/while this form was open.*They saved:\nFailures, Deadlines/s);
  expect(warned.title.text).toBe("⚠️ Not saved yet");
  expect(await stored("select kinds from subscriptions")).toEqual([{ kinds: ["failure", "sla"] }]);
});
