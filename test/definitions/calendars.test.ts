import { describe, expect, test } from "vitest";
import { sampleWorld } from "../../src/definitions/trial/sample-world.ts";
import { slotsOnDates } from "../../src/model/calendar/timetable.ts";
import { edgesOf } from "../../src/model/schedules/edges.ts";
import { scheduleText } from "../../src/model/schedules/in-words.ts";
import { diff } from "../../src/operations/pipelines/diff.ts";
import { tryPipeline } from "../../src/testing.ts";
import { folderWith, load, yamlOf } from "./project.ts";

const files = (calendar: string, pipelines: Record<string, string>) => ({
  "signalbox.yml": `calendars:\n  c: ${calendar}\n`,
  "pipelines/a.yml": yamlOf(pipelines),
});
const DAILY = 'schedule: { cron: "0 6 * * *", calendar: c }';

async function datesOf(calendar: string, lines: string, from: string, to: string) {
  const { pipelines, report } = await load(files(calendar, { a: lines }));
  expect(report).toBe("");
  return [...slotsOnDates(sampleWorld(pipelines).timetableOf("a", "")!, from, to)].map(({ date }) =>
    date.slice(5),
  );
}

describe("a calendar closes", () => {
  test.each([
    [
      "a holiday, and the day on which it is observed",
      "{ country: US }",
      "2027-07-02",
      "2027-07-06",
      "07-02 07-06",
    ],
    ["a region's holiday", "{ country: de, region: DE-BY }", "2027-01-05", "2027-01-07", "01-05 01-07"],
    [
      "every day of a holiday that starts the evening before",
      "{ country: TR }",
      "2027-03-08",
      "2027-03-12",
      "03-08 03-12",
    ],
    ["no day for an afternoon off", "{ country: IS }", "2027-12-24", "2027-12-24", "12-24"],
    ["a holiday of the lunar calendar", "{ country: VN, weekend: [] }", "2027-02-06", "2027-02-06", ""],
    ["holidays decades ahead", "{ country: US }", "2075-12-24", "2075-12-26", "12-24 12-26"],
    ["only weekends once no holiday is known", "{ country: US }", "2090-12-22", "2090-12-25", "12-22 12-25"],
    ["its own weekend", "{ weekend: [Friday, sat] }", "2027-03-04", "2027-03-07", "03-04 03-07"],
    [
      "its closed dates, but not its open ones",
      "{ country: US, closed: 2027-07-02, open: [2027-07-03, 2027-07-05] }",
      "2027-07-02",
      "2027-07-05",
      "07-03 07-05",
    ],
  ])("%s", async (_, calendar, from, to, expected) => {
    expect((await datesOf(calendar, DAILY, from, to)).join(" ")).toBe(expected);
  });
});

test.each([
  [
    'schedule: { businessDay: 3, at: "06:00", calendar: c }',
    "01-06 02-03 03-03",
    "the 3rd business day (c) of each month at 06:00",
  ],
  ["schedule: { businessDay: -1 }", "01-29 02-26 03-31", "the last business day of each month"],
  ["schedule: { businessDay: -2 }\nperiod: quarter", "03-30", "the 2nd last business day of each quarter"],
  [
    'schedule: { every: 4w, at: "06:00" }\nstart: 2027-01-05',
    "01-05 02-02 03-02 03-30",
    "every 4 weeks from 2027-01-05 at 06:00",
  ],
])("%j has its slots and its words", async (lines, dates, words) => {
  expect((await datesOf("{ country: US }", lines, "2027-01-01", "2027-03-31")).join(" ")).toBe(dates);
  expect(scheduleText((await load(files("{}", { a: lines }))).pipelines.get("a")!)).toBe(words);
});

test.each([
  ["{ country: UK }", DAILY, /signalbox.yml:2: calendars.c.country: .*Did you mean GB/],
  ["{ country: US, region: Texas }", DAILY, /Did you mean TX/],
  ["{ region: NY }", DAILY, /needs a "country"/],
  ["{ weekend: [mon, tue, wed, thu, fri, sat, sun] }", DAILY, /leaves no day open/],
  ["{ closed: [2027-02-30] }", DAILY, /"2027-02-30" is not a date/],
  ["{ closed: [2027-03-01], open: [2027-03-01] }", DAILY, /in "closed" too/],
  [
    "{}",
    DAILY.replace("r: c", "r: exchange"),
    /a.yml:2: schedule.calendar: signalbox.yml has no calendar "exchange"/,
  ],
  ["{}", 'schedule: { cron: "0 6 * * 6", calendar: c }', /would never run: its days are closed/],
  ["{ open: [2027-03-06] }", 'schedule: { cron: "0 6 * * 6", calendar: c }', /would run out of slots/],
  [
    "{}",
    'schedule: { cron: "0 6 1 * *", calendar: c }',
    /warning: .*month from 2027-05-01 would have no run.*businessDay: 1/,
  ],
  ["{}", "schedule: { businessDay: 24 }", /no month has that many open days/],
  ["{}", "schedule: { businessDay: 22 }", /warning: .*too few open days/],
  ["{}", "schedule: { businessDay: 0 }", /The first business day is 1/],
  ["{}", "schedule: { every: 2w }", /"every" is counted from "start"/],
  ["{}", "schedule: { every: 90s }\nstart: 2027-03-01", /whole number of minutes/],
  ["{}", 'schedule: { cron: "0 6 * * *", at: "07:00" }', /schedule.at: It cannot go with "cron"/],
  ["{}", "schedule: { calendar: c }", /It needs "cron", "businessDay"/],
])("with the calendar %s, %j is reported", async (calendar, lines, problem) => {
  expect((await load(files(calendar, { a: lines }))).report).toMatch(problem);
});

test("a calendar's edit is a new version of its pipelines, and diff names the dates", async () => {
  const [before, after] = await Promise.all(
    ["{ closed: [2027-03-25] }", "{ closed: [2027-03-26] }"].map(async (calendar) => {
      const { pipelines } = await load(files(calendar, { a: DAILY, b: "after: [a]", other: "period: day" }));
      return { pipelines: [...pipelines.values()], pools: {} };
    }),
  );
  const { changes, touched } = diff(before!, after!);
  expect(
    changes.map(({ pipeline, edits }) => [
      pipeline,
      edits.map(({ path, after: dates }) => `${path} ${String(dates)}`),
    ]),
  ).toEqual([["a", ["calendar.closes 2027-03-26", "calendar.opens 2027-03-25"]]]);
  expect(touched.map(({ pipeline }) => pipeline)).toEqual(["b"]);
});

test("a trial has previousRun and date arithmetic in the run's zone, and no slot on a closed day", async () => {
  const env = {
    RUN: "{{ previousRun.date }} {{ previousRun.slot }}",
    DAY: "{{ previous.date }}",
    WEEK: '{{ date | add: "-7d" }}',
    MONTH: '{{ date | add: "-1mo" | date: "%Y%m" }}',
    SLOT: '{{ slot | add: "-3d" }}',
  };
  const lines = `${DAILY}\ntimezone: America/New_York\ntasks: { work: { script: "true", env: ${JSON.stringify(env)} } }`;
  const dir = folderWith(files("{}", { a: lines }));
  expect((await tryPipeline("a", { dir, at: "2027-03-15" })).tasks.work!.env).toEqual({
    RUN: "2027-03-12 2027-03-12T11:00:00.000Z",
    DAY: "2027-03-14",
    WEEK: "2027-03-08",
    MONTH: "202702",
    SLOT: "2027-03-12T11:00:00.000Z",
  });
  await expect(tryPipeline("a", { dir, at: "2027-03-14" })).rejects.toThrow("no slot");
});

describe("after", () => {
  const PARENTS = {
    daily: 'schedule: "0 3 * * *"',
    keyed: "period: day\npartitions: kind",
    manual: 'params: { city: {} }\ntasks: { work: { script: "true" }, more: { script: "true" } }',
  };
  const reading = (template: string) => `tasks: { work: { script: "true", env: { A: '${template}' } } }`;
  const WEEKDAYS = 'schedule: "0 4 * * 1-5"';
  const reportOf = async (lines: string) =>
    (await load(files("{ weekend: [], closed: [2027-12-25] }", { ...PARENTS, child: lines }))).report;

  test.each([
    ["after: [{ pipeline: daily, task: wrok }]", /daily has no task "wrok". Did you mean/],
    ["after: [{ pipeline: daily, partition: text }]", /daily is not partitioned/],
    ["after: [{ pipeline: daily, since: previous }]", /needs its own "schedule" or "period"/],
    ["period: day\nafter: [{ pipeline: daily, since: previous, fresh: 1h }]", /nor with "since"/],
    [
      `after: [{ pipeline: manual, task: work }]\n${reading("{{ parent.tasks.more.output }}")}`,
      /more may not have ended/,
    ],
    [`${WEEKDAYS}\nafter: [daily]`, /warning: after: No run needs daily's run of 6 Feb.*since: previous/],
    [`${WEEKDAYS}\nafter: [{ pipeline: daily, last: 2 }]`, /No run needs daily's run of 6 Feb/],
    ["schedule: { every: 2w, at: '04:00' }\nstart: 2027-01-03\nafter: [daily]", /No run needs daily's/],
    [`${DAILY}\nafter: [daily]`, /No run needs daily's run of 25 Dec/],
    [`after: [daily]\n${reading("{{ parent.params.city }}")}`, /tasks.work.env.A: .*has no "parent"/],
    [`after: [manual]\n${reading("{{ parent.params.town }}")}`, /Unknown name "parent.params.town"/],
    [`after: [manual]\n${reading("{{ parent.tasks.load.output }}")}`, /Unknown name "parent.tasks.load"/],
    [reading('{{ date | add: "-7" }}'), /add takes an amount with its unit/],
  ])("reports %j", async (lines, problem) => expect(await reportOf(lines)).toMatch(problem));

  test.each([
    `${WEEKDAYS}\nafter: [{ pipeline: daily, since: previous }]`,
    `${WEEKDAYS}\nafter: [{ pipeline: daily, last: 3 }]`,
    `${WEEKDAYS}\nafter: [{ pipeline: daily, fresh: 2h }]`,
    "partitions: city\nafter: [{ pipeline: keyed, partition: text }]",
    `after: [manual]\n${reading("{{ parent.params.city }} {{ parent.tasks.work.output.rows }}")}`,
    `after: [daily]\n${reading('{{ parent.pipeline | default: "none" }}')}`,
    `params: { back: {} }\n${reading("{{ date | add: params.back }}")}`,
  ])("accepts %j", async (lines) => expect(await reportOf(lines)).toBe(""));

  test.each([
    WEEKDAYS,
    DAILY,
    'schedule: "0 2 1,15 * *"',
    "schedule: { businessDay: -1 }",
    "schedule: { every: 36h }\nstart: 2027-01-01",
  ])("since: previous gives each parent run to exactly one run of %j", async (schedule) => {
    const child = `${schedule}\ntimezone: Europe/Berlin\nafter: [{ pipeline: daily, since: previous }]`;
    const { pipelines } = await load(files("{ country: DE }", { ...PARENTS, child }));
    const world = sampleWorld(pipelines);
    const keys = [...slotsOnDates(world.timetableOf("child", "")!, "2027-02-01", "2027-05-31")]
      .flatMap((slot) => edgesOf(pipelines.get("child")!, "", slot, world))
      .map(({ key }) => key.slice(1));
    expect(keys.length).toBeGreaterThan(100);
    expect(keys).toEqual(
      keys.map((_, index) => new Date(Date.parse(keys[0]!) + index * 86_400_000).toISOString().slice(0, 10)),
    );
  });
});
