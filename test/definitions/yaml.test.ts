import fc from "fast-check";
import { expect, test } from "vitest";
import { compilePipeline } from "../../src/definitions/compile/compile.ts";
import { isMapping, sourceOf } from "../../src/definitions/source.ts";
import { readYaml } from "../../src/definitions/files/yaml-file.ts";
import { builtInJobTypes } from "../../src/execution/jobs/built-in.ts";
import { load } from "./project.ts";

const CLEAN = `name: report
owners: [U0ANA]
schedule: "0 2 * * *"
timezone: Asia/Kolkata
sla: "06:00"
priority: high
alerts:
  channel: "#ops"
  escalate: [{ after: 15m, to: [S0ONCALL] }]
params:
  region: { type: string, default: all }
tasks:
  extract:
    script: |
      ./extract.sh
      echo done
    retries: 3
    timeout: 90m
    idempotent: true
    rate: 30/min
  load:
    needs: [extract]
    script: ./load.sh
    env: { REGION: "{{ params.region }}" }
start: 2027-03-05
`;

test("a definition compiles to milliseconds, with its defaults filled in", async () => {
  const { pipelines, report } = await load(CLEAN);
  expect(report).toBe("");
  expect(pipelines.get("report")).toMatchObject({
    schedule: { cron: "0 2 * * *" },
    sla: { at: "06:00" },
    catchup: "all",
    alerts: { channel: "#ops", email: [], escalate: [{ after: 900_000, to: ["S0ONCALL"] }] },
    params: { region: { type: "string", default: "all", required: false } },
    tasks: [
      {
        name: "extract",
        retries: 3,
        timeout: 5_400_000,
        rate: { starts: 30, per: 60_000 },
        queue: "default",
      },
      { name: "load", needs: ["extract"], job: { type: "script", settings: "./load.sh" }, if: "success" },
    ],
  });
});

test.each([
  ["Windows line ends", CLEAN.replaceAll("\n", "\r\n")],
  ["carriage returns alone", CLEAN.replaceAll("\n", "\r")],
  ["a month's name in a date", CLEAN.replace("2027-03-05", "5 Mar 2027")],
  ["a byte-order mark", `\uFEFF${CLEAN}`],
  ["empty documents and comments around it", `# Reports\n---\n\n---\n${CLEAN}---\n`],
  ["an unquoted time", CLEAN.replace('"06:00"', "06:00")],
  ["a twelve-hour time", CLEAN.replace('"06:00"', "6am")],
  ["an unquoted schedule with uneven spaces", CLEAN.replace('"0 2 * * *"', "0  2 *\t* *")],
  ["other letter case in values", CLEAN.replace("high", "High").replace("Asia/Kolkata", "asia/kolkata")],
  ["yes for true and a quoted number", CLEAN.replace("true", "yes").replace("retries: 3", 'retries: "3"')],
  ["durations in words", CLEAN.replace("90m", "1 hour 30 minutes").replace("30/min", "30 per minute")],
  ["one item in place of a list", CLEAN.replace("[U0ANA]", "U0ANA").replace("[extract]", "extract")],
  ["a key with nothing after it", `${CLEAN}after:\n`],
  [
    "shared settings in an anchor",
    `x-patient: &patient { retries: 3 }\n${CLEAN.replace("retries: 3", "<<: *patient")}`,
  ],
])("saved with %s, it is the same definition", async (_, text) => {
  const [clean, saved] = [await load(CLEAN), await load(text)];
  expect(saved.report).toBe("");
  expect(saved.pipelines.get("report")).toEqual(clean.pipelines.get("report"));
});

test.each([
  ["an unquoted channel", CLEAN.replace('"#ops"', "#ops"), /:8: .*Write "#ops" in quotes/],
  ["an unquoted channel in braces", "name: a\nalerts: { channel: #ops }\ntasks: {}", /:2: .*quotes/],
  [
    "an unquoted step",
    CLEAN.replace('"0 2 * * *"', "*/5 * * * *"),
    /:3: Put quotes around a value that starts with \*/,
  ],
  [
    "an unquoted every-minute",
    CLEAN.replace('"0 2 * * *"', "* * * * *"),
    /:3: Put quotes around a value that starts with \*/,
  ],
  [
    "an unquoted @daily",
    CLEAN.replace('"0 2 * * *"', "@daily"),
    /:3: Put quotes around a value that starts with @/,
  ],
  ["no space after a colon", CLEAN.replace('schedule: "', 'schedule:"'), /:3: Put a space after "schedule:"/],
  [
    "a script that opens with a test",
    CLEAN.replace("./load.sh", "[ -f x ] && ./load.sh"),
    /Write \| after the colon/,
  ],
  [
    "a script that opens with a quoted path",
    CLEAN.replace("./load.sh", '"$HOME/load.sh" --all'),
    /Write \| after the colon/,
  ],
  ["curly quotes", CLEAN.replace('"0 2 * * *"', "“0 2 * * *”"), /:3: .*curly quotes/],
  [
    "an unquoted template",
    CLEAN.replace('"{{ params.region }}"', "{{ params.region }}"),
    /:24: Put quotes around a value that starts with \{\{/,
  ],
  [
    "a colon in a script",
    CLEAN.replace("./load.sh", "echo rows: 3"),
    /:23: Put quotes around a value that holds ": "/,
  ],
  ["tabs", CLEAN.replace("  channel", "\tchannel"), /:8: This line is indented with a tab/],
  ["no-break spaces", CLEAN.replace("  region", "\u00a0\u00a0region"), /:11: .*no-break spaces/],
  ["no line between two pipelines", `${CLEAN}name: other\n`, /:26: "name" appears twice.*---/],
  ["Markdown fences", `\`\`\`yaml\n${CLEAN}\`\`\`\n`, /:1: Remove the ``` lines/],
  ["UTF-16", Buffer.from(`\uFEFF${CLEAN}`, "utf16le"), /:1: .*Save it as UTF-8/],
])("saved with %s, the message names the cause", async (_, text, cause) => {
  const { report, pipelines } = await load({ "pipelines/a.yml": text });
  expect(report).toMatch(cause);
  expect(pipelines.has("report")).toBe(false);
});

test("numbers that are meant as text keep their digits", async () => {
  const { pipelines } = await load(`name: a
params: { version: { default: 1.10 }, share: { type: number, default: 0.50 }, zip: { choices: [02134, 1.0] } }
tasks: { 01: { script: x, env: { VERSION: 3.10, ID: 12345678901234567890 } } }`);
  expect(pipelines.get("a")).toMatchObject({
    params: { version: { default: "1.10" }, share: { default: 0.5 }, zip: { choices: ["02134", "1.0"] } },
    tasks: [{ name: "01", env: { VERSION: "3.10", ID: "12345678901234567890" } }],
  });
});

test("however a file is mangled, it gives problems on real lines and never an exception", () => {
  const jobTypes = new Map(builtInJobTypes.map((type) => [type.name, type]));
  const piece = fc.constantFrom(
    "",
    ..."\n,\t, ,:,: ,- ,#,*,&a ,*a,{{,}},[,],{,},\",',|,!,null,0,-1,.inf,---\n,<<: ,__proto__,constructor,\0,é,? ".split(
      ",",
    ),
  );
  const edits = fc.array(fc.tuple(fc.nat(CLEAN.length), fc.nat(12), piece), { minLength: 1, maxLength: 3 });
  fc.assert(
    fc.property(edits, (changes) => {
      const text = changes.reduce(
        (old, [at, cut, put]) => old.slice(0, at) + put + old.slice(at + cut),
        CLEAN,
      );
      const lines: number[] = [];
      for (const document of readYaml(text, (line) => lines.push(line))) {
        if (isMapping(document.value))
          compilePipeline(sourceOf(document.value), jobTypes, (path) => lines.push(document.lineOf(path)));
      }
      return lines.every((line) => line >= 1 && line <= text.split("\n").length);
    }),
    { seed: 7, numRuns: 1500 },
  );
});

test("any value under any key gives a problem or a definition, never an exception", () => {
  const jobTypes = new Map(builtInJobTypes.map((type) => [type.name, type]));
  const keys = (words: string) => fc.constantFrom(...words.split(" "), "__proto__", "constructor");
  const value = fc.jsonValue({ maxDepth: 2 });
  const task = fc.dictionary(
    keys("script sql http airflow needs inputs env rate sla observe concurrencyKey"),
    value,
    { maxKeys: 3 },
  );
  const spec = fc.dictionary(keys("name schedule after params alerts on start sla period tasks"), value, {
    maxKeys: 3,
  });
  fc.assert(
    fc.property(spec, task, (own, work) => {
      let problems = 0;
      const pipeline = compilePipeline(
        sourceOf({ name: "a", tasks: { work }, ...own }),
        jobTypes,
        () => problems++,
      );
      return problems > 0 || pipeline!.tasks.length > 0;
    }),
    { seed: 8, numRuns: 1500 },
  );
});
