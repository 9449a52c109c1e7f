import fc from "fast-check";
import { expect, test } from "vitest";
import { escapeText } from "../../blocks/text.ts";
import { Refusal } from "../../src/model/errors.ts";
import { fromSlack, splitWords } from "../../src/model/text/typed-words.ts";
import { readRunWords } from "../../src/model/grammar/runs.ts";

const TASKS: Record<string, string[]> = {
  "ingest-hourly": ["extract", "load", "mon"],
  "etl.py": ["run"],
  model: [],
  report: [],
};
const words = (text: string) => splitWords(fromSlack(text));
const read = (text: string) =>
  readRunWords(words(text), {
    today: "2027-03-05",
    tasksOf: (name) => (Object.hasOwn(TASKS, name) ? TASKS[name] : undefined),
  });

test.each([
  ["city=“New York” note=‘it’s late’", ["city=New York", "note=it’s late"]],
  ["city=\"St. John's\" o'hare", ["city=St. John's", "o'hare"]],
  ["<http://etl.py|etl.py> —downstream", ["etl.py", "--downstream"]],
  [
    "url=<https://a.example/?x=1&amp;y=2> to=<mailto:a@b.example|a@b.example>",
    ["url=https://a.example/?x=1&y=2", "to=a@b.example"],
  ],
  ["`ingest‑hourly`\u00a0\u200byesterday\n", ["ingest-hourly", "yesterday"]],
  ["*ingest yesterday*", ["ingest", "yesterday"]],
  ["*sync* mds-*", ["*sync*", "mds-*"]],
  [
    "<@U0ANA|analyst> <#C0DATA|> <!subteam^S0OPS|@ops> <!here>",
    ["<@U0ANA>", "<#C0DATA>", "<!subteam^S0OPS>", "@here"],
  ],
  ["conf={“a”: [1, 2], “b”: “x }”} n=1", ['conf={"a": [1, 2], "b": "x }"}', "n=1"]],
  ["a&amp;lt;b", ["a&lt;b"]],
])("%s is split as it was meant", (typed, meant) => {
  expect(words(typed)).toEqual(meant);
});

test.each([
  ["ingest-hourly yesterday 03:00 downstream", { date: "2027-03-04", time: "03:00", downstream: true }],
  ["ingest-hourly from 1 Mar to 3 Mar from load", { date: "2027-03-01", to: "2027-03-03", task: "load" }],
  ["ingest-hourly from mon", { task: "mon", date: undefined }],
  ["model from mon to wed", { date: "2027-03-01", to: "2027-03-03", task: undefined }],
  ["ingest-hourly from task load without downstream", { task: "load", downstream: false }],
  [
    "ingest-hourly --from=2027-03-01 --to=2027-03-02 --downstream=false",
    { date: "2027-03-01", to: "2027-03-02", downstream: false },
  ],
  [
    "yesterday ingest-hourly for New York, with downstream",
    { pipeline: "ingest-hourly", partition: "New York", downstream: true },
  ],
  [
    "*ingest-hourly* (4 Mar 23:00, acme-oslo)",
    { pipeline: "ingest-hourly", date: "2027-03-04", time: "23:00", partition: "acme-oslo" },
  ],
  [
    "ingest-hourly downstream except model, report because the files came late",
    { exclude: ["model", "report"], why: "the files came late" },
  ],
  ["downstream", { pipeline: undefined, downstream: true }],
])("%s is understood", (typed, meant) => {
  expect({ date: undefined, ...read(typed) }).toMatchObject(meant);
});

test("however a command is spelt, spaced, ordered and decorated, it means the same", () => {
  const spellings = fc.tuple(
    fc.constantFrom(
      "yesterday",
      "Yesterday",
      "thu",
      "Thursday",
      "4 Mar",
      "March 4th",
      "2027-03-04",
      "date=2027-03-04",
      "on 4 mar",
      "`2027-03-04`",
    ),
    fc.constantFrom("03:00", "3am", "at 3:00", "3 AM"),
    fc.constantFrom("market:oslo", "market=“oslo”", "--market oslo", "oslo", "for oslo"),
    fc.constantFrom("from load", "FROM load", "from `load`", "task=load", "—from-task load"),
    fc.constantFrom(
      "downstream",
      "Downstream",
      "--downstream",
      "—downstream",
      "–downstream",
      "with downstream",
      "downstream=true",
    ),
  );
  const command = fc.tuple(
    fc.constantFrom(
      "ingest-hourly",
      "Ingest-Hourly",
      "`ingest-hourly`",
      "“ingest-hourly”",
      "*ingest-hourly*",
      "ingest‑hourly",
      "ingest-hourly,",
    ),
    spellings.chain((parts) => fc.shuffledSubarray(parts, { minLength: parts.length })),
    fc.constantFrom(" ", "  ", "\u00a0", "\t", "\n"),
  );
  fc.assert(
    fc.property(command, ([name, parts, gap]) => {
      const { pipeline, ...rest } = read(gap + [name, ...parts].join(gap) + gap);
      expect(pipeline?.toLowerCase()).toBe("ingest-hourly");
      expect(rest).toEqual({
        date: "2027-03-04",
        time: "03:00",
        partition: "oslo",
        task: "load",
        downstream: true,
        exclude: [],
      });
    }),
    { seed: 2027, numRuns: 1000 },
  );
});

test("any text at all is read or refused, and never throws anything else", () => {
  const piece = fc.oneof(
    fc.string({ unit: "binary", maxLength: 6 }),
    fc.constantFrom(
      "from",
      "except",
      "model",
      "“",
      '"',
      "{",
      "=",
      "03/05",
      "to",
      "<",
      "constructor",
      "__proto__",
    ),
  );
  fc.assert(
    fc.property(fc.array(piece), fc.constantFrom("", " "), (pieces, gap) => {
      try {
        expect(read(escapeText(pieces.join(gap))).exclude).toBeInstanceOf(Array);
      } catch (error) {
        expect(error).toBeInstanceOf(Refusal);
      }
    }),
    { seed: 2027, numRuns: 2000 },
  );
});

test("a command past the limit is refused", () => {
  expect(() => fromSlack("x".repeat(4001))).toThrow(/up to 4000 characters/);
});

test("backticks inside a value stay, and those around words go", () => {
  const values = 'key=p`w` query="select `id` from t" extra={"a": "b `c` d"}';
  expect(splitWords(values)).toEqual(["key=p`w`", "query=select `id` from t", 'extra={"a": "b `c` d"}']);
  expect(splitWords('`export a=1` b=`2` ```c="3 4"```')).toEqual(["export", "a=1", "b=2", "c=3 4"]);
});
