import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { resolveParams } from "../../src/definitions/params.ts";
import { render } from "../../src/definitions/templates/templates.ts";
import { PermanentError, Refusal } from "../../src/model/errors.ts";
import type { Pipeline } from "../../src/model/pipeline.ts";

describe("templates", () => {
  const scope = {
    date: "2027-03-05",
    slot: new Date("2027-03-05T02:00Z"),
    previous: null,
    params: { vans: 4, note: "{{ date }}" },
    tasks: { "pick-city": { output: { ids: [7, 8] } } },
  };

  test.each([
    ["{{ params.vans }}", 4],
    ["{{tasks.pick-city.output}}", { ids: [7, 8] }],
    ["ids={{ tasks.pick-city.output.ids }}, first={{ tasks.pick-city.output.ids[0] }}", "ids=[7,8], first=7"],
    ["{{ slot }}", "2027-03-05T02:00:00.000Z"],
    ["{{ date | date: '%Y/%m/%d' }}", "2027/03/05"],
    ["{{ previous.date | default: date }}", "2027-03-05"],
    ["[{{ params.optional }}]", "[]"],
    ['{"vans":{{ params.vans }}}', '{"vans":4}'],
    ['{{ "{{" }} and {% this %}', "{{ and {% this %}"],
    ["{{ params.note }}", "{{ date }}"],
  ])("%s gives %j", (template, value) => {
    expect(render({ list: [template] }, scope)).toEqual({ list: [value] });
  });

  test("a value that is not there fails the task for good, and never becomes empty text", () => {
    expect(() => render("day={{ tasks.pick-city.output.day }}", scope)).toThrow(/has no value.*output.day/);
    expect(() => render("{{ previous.date }}", { ...scope, slot: null })).toThrow("this run has no slot");
    expect(() => render("{{ date.constructor }}", scope)).toThrow(PermanentError);
  });

  test("any text renders or is refused", () => {
    const piece = fc.constantFrom(
      ..."{{ {{ }} }} { } ' \" | : . [ ] ( ) .. date params vans slot default 1 - %".split(" "),
      " ",
    );
    fc.assert(
      fc.property(fc.string({ unit: piece }), (inside) => {
        try {
          return render(`{{${inside}}}`, scope) !== undefined;
        } catch (error) {
          return error instanceof PermanentError;
        }
      }),
      { seed: 9, numRuns: 3000 },
    );
  });
});

describe("parameters", () => {
  const pipeline: Pick<Pipeline, "name" | "params"> = {
    name: "export",
    params: {
      city: { type: "string", required: true },
      days: { type: "number", required: false, default: 90 },
      dryRun: { type: "boolean", required: false },
      since: { type: "date", required: false },
      format: { type: "choice", required: false, choices: ["CSV", "Parquet"] },
      token: { type: "secret", required: false },
      extra: { type: "json", required: false },
    },
  };

  test("typed text takes the declared type, and secrets are kept apart", () => {
    const given = {
      City: "Lisbon",
      days: "",
      dryrun: "Yes",
      since: "yesterday",
      format: "csv",
      token: " abc\n",
      extra: "[1]",
    };
    expect(resolveParams(pipeline, given, "2027-03-05")).toEqual({
      params: { city: "Lisbon", days: 90, dryRun: true, since: "2027-03-04", format: "CSV", extra: [1] },
      secrets: { token: "abc" },
    });
  });

  test("each mistake is reported under its own field", () => {
    const fields = {
      citty: expect.stringContaining('Did you mean "city"?'),
      city: "It is required.",
      days: expect.stringContaining('"1,500" is not a number'),
      since: expect.stringContaining("3 May or 5 Mar"),
      format: expect.stringContaining('Did you mean "Parquet"?'),
    };
    const given = { citty: "x", days: "1,500", since: "03/05", format: "parket" };
    expect(() => resolveParams(pipeline, given, "2027-03-05")).toThrow(
      expect.objectContaining({ code: "invalid", fields }),
    );
  });

  test.each([
    ["too large", { city: "x".repeat(300_000) }, /larger than 256 KiB/],
    ["too deep", { city: "x", extra: `${"[".repeat(40)}${"]".repeat(40)}` }, /nested more than 32/],
    ["unstorable", { city: "a\0b" }, /null character/],
  ])("values that are %s are refused", (_, given, reason) => {
    expect(() => resolveParams(pipeline, given)).toThrow(reason);
  });

  test("any values are accepted or refused", () => {
    const given = fc.dictionary(
      fc.constantFrom(...Object.keys(pipeline.params), "__proto__", "constructor"),
      fc.jsonValue(),
    );
    fc.assert(
      fc.property(given, (values) => {
        try {
          return typeof resolveParams(pipeline, values, "2027-03-05").params.city === "string";
        } catch (error) {
          return error instanceof Refusal;
        }
      }),
      { seed: 10, numRuns: 1000 },
    );
  });
});
