import { afterAll, beforeAll, expect, test } from "vitest";
import { Engine } from "../../src/scheduler/engine/engine.ts";
import { startTestSignalbox } from "../support/signalbox.ts";

let box;
beforeAll(async () => {
  box = await startTestSignalbox();
});
afterAll(() => box.stop());

test("a statement that fails leaves the connection and its prepared statements usable", async () => {
  const { db, engine } = box.services;
  const double = (n) => db.query("select $1::int * 2 as twice_over", [n]);
  expect(await double(1)).toEqual([{ twiceOver: 2 }]);
  await expect(db.query("select 1 / $1", [0])).rejects.toThrow("division by zero");
  await expect(db.knex.raw("select nonsense")).rejects.toThrow("nonsense");
  await expect(Engine.transact(engine, (batch) => batch.tx.query("select nonsense"))).rejects.toThrow(
    "nonsense",
  );
  expect(await double(2)).toEqual([{ twiceOver: 4 }]);
});

test("writes sent before a transition is refused are rolled back with it", async () => {
  const { db, engine } = box.services;
  const refused = Engine.transact(engine, async (batch) => {
    for (const name of ["a", "b", "c"])
      batch.send(batch.tx.query("insert into secrets values ($1, '')", [name]));
    throw new Error("refused");
  });
  await expect(refused).rejects.toThrow("refused");
  expect(await db.query("select from secrets")).toEqual([]);
});

test("times and dates come back as they were stored, whatever the session's zone", async () => {
  const times = ["2027-03-04T23:00:00.123Z", "1890-01-01T00:00:00.000Z", "0050-01-01T00:00:00.000Z"];
  const rows = await box.services.db.transaction(async (tx) => {
    await tx.query("set local timezone = 'Asia/Kolkata'");
    return tx.query("select at, date '2027-03-05' as day from unnest($1::timestamptz[]) at", [times]);
  });
  expect(rows).toEqual(times.map((time) => ({ at: new Date(time), day: "2027-03-05" })));
});
