import { expect, test } from "vitest";
import { yamlOf } from "../definitions/project.ts";
import { explain, recorder, runOn, start } from "./world.ts";

test("after five hours down, thirty missed slots follow each pipeline's catchup, and skips say why", async () => {
  const { define } = recorder();
  const order: number[] = [];
  let [active, mostActive] = [0, 0];
  const watch = async ({ slot }: { slot: Date | null }) => {
    order.push(+slot!);
    mostActive = Math.max(mostActive, ++active);
    await new Promise(setImmediate);
    active--;
  };
  const pipelines = [
    ...(["none", "latest", "all"] as const).map((catchup) =>
      define(catchup, { schedule: "*/10 * * * *", catchup }, catchup === "all" ? watch : undefined),
    ),
    define("after-none", {
      schedule: "20 9 * * *",
      after: { pipeline: "none" },
      timezone: "Pacific/Honolulu",
      start: "2027-01-31",
    }),
    define("after-latest", {
      schedule: "20 9 * * *",
      after: { pipeline: "latest" },
      timezone: "Pacific/Honolulu",
      start: "2027-01-31",
    }),
  ];
  const box = await start({ pipelines, now: "2027-02-01T04:05Z" });
  await box.restart(() => box.clock.set(new Date("2027-02-01T09:05:01Z")));
  await box.settle();

  const past = async (name: string) => (await box.runs(name)).filter((run) => run.state !== "scheduled");
  expect((await past("none")).map((run) => run.skip)).toEqual(Array(30).fill("missed"));
  expect((await past("latest")).map((run) => run.skip ?? run.state)).toEqual([
    ...Array(29).fill("replaced"),
    "succeeded",
  ]);
  expect((await past("latest")).at(-1)!.slot).toEqual(new Date("2027-02-01T09:00Z"));
  expect((await past("all")).map((run) => run.state)).toEqual(Array(30).fill("succeeded"));
  expect([order, mostActive]).toEqual([order.toSorted((a, b) => a - b), 1]);

  // The day in Honolulu that holds the outage ends at 10:00 UTC.
  await box.liveUntil("2027-02-01T10:00Z");
  const blocked = await runOn(box, "after-none", "01-31");
  expect(blocked.state).toBe("blocked");
  expect(await explain(box, blocked.id)).toMatch(/none .* was skipped.*catchup is none/s);
  expect((await runOn(box, "after-latest", "01-31")).state).toBe("succeeded");
});

test("schedule edits neither double a day nor strand one", async () => {
  const daily = (hour: number) => ({
    "pipelines/a.yml": yamlOf({ a: `schedule: "0 ${hour} * * *"`, b: "after: a" }),
  });
  const box = await start({ files: daily(2) });
  await box.liveUntil("2027-02-01T05:00Z");
  await box.edit(daily(10));
  await box.liveUntil("2027-02-02T05:00Z");
  await box.edit(daily(3));
  await box.liveUntil("2027-02-03T12:00Z");
  for (const name of ["a", "b"]) {
    const starts = (await box.runs(name)).flatMap((run) => run.startedAt?.toISOString().slice(5, 13) ?? []);
    expect([name, starts]).toEqual([name, ["02-01T02", "02-02T05", "02-03T03"]]);
  }
});
