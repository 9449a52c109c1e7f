import { randomBytes } from "node:crypto";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readParam } from "../../src/definitions/params.ts";
import { nonFiniteIn } from "../../src/execution/jobs/process/task-process.ts";
import { ExactNumber, parseJson, stringifyJson } from "../../src/model/json.ts";
import { SecretBox } from "../../src/platform/secrets/box.ts";
import { Redactor } from "../../src/platform/secrets/redactor.ts";
import { Vault } from "../../src/platform/secrets/vault.ts";

describe("numbers", () => {
  test("whatever JavaScript wrote is read and written as JSON itself would", () => {
    const value = fc
      .jsonValue()
      .filter((each) => !/\d{16}[,\]}]|\d{16}$/.test(JSON.stringify(each).replace(/\.\d+/g, "")));
    fc.assert(
      fc.property(value, (each) => {
        const text = JSON.stringify(each);
        expect(parseJson(text)).toStrictEqual(JSON.parse(text));
        expect(stringifyJson([each, 1n])).toBe(`[${text},1]`);
      }),
      { seed: 3, numRuns: 500 },
    );
  });

  test("no digit of any number is lost, wherever it stands", () => {
    const digits = fc.stringMatching(/^-?[1-9]\d{0,24}(\.\d{0,24}[1-9])?$/, { size: "large" });
    const around = fc.constantFrom("@", "[@]", '{"a":@}', "[0,@]");
    fc.assert(
      fc.property(digits, around, (number, shape) => {
        const text = shape.replace("@", number);
        expect(stringifyJson(parseJson(text))).toBe(text);
      }),
      { seed: 4, numRuns: 2000 },
    );
    expect(stringifyJson(parseJson("[1e400, 1e-400, 1e21]"))).toBe("[1e400,1e-400,1e+21]");
  });

  test.each([
    ["+007.", 7],
    ["-.5", -0.5],
    ["0", 0],
    ["5.e2", 500],
    ["+09007199254740993", new ExactNumber("9007199254740993")],
  ])("a number parameter may be typed as %s", (typed, value) => {
    expect(readParam({ type: "number", required: true }, typed)).toEqual(value);
  });

  test("a bare NaN in a program's output is found by its field", () => {
    expect(nonFiniteIn('{"note": "NaN", "rows": [{"mean": -Infinity}]}')).toBe("rows[0].mean is -Infinity");
    expect(nonFiniteIn("{ // a comment\n}")).toBeUndefined();
  });
});

describe("secrets", () => {
  test.each([
    ["host=db.example.com user=app password='two words'", "two words", "db.example.com app"],
    ["Bearer abc123def", "abc123def", "Bearer"],
    ["https://ghp0a1B2c3D4e5@git.example.com/team/repo", "ghp0a1B2c3D4e5", "git.example.com/team/repo"],
    ["postgres://postgres:postgres@db/postgres", ":postgres@", "postgres is ready"],
    ['{"auth":{"token_type":"Bearer","tokens":["plain"]}}', "plain", "Bearer"],
    ["it's-a-secret", "it'\\''s-a-secret", "it's"],
  ])("of %s, %s is masked and %s is not", (secret, part, ordinary) => {
    const redactor = new Redactor();
    redactor.hide(secret);
    expect(redactor.text(`${part} ${ordinary}`)).toBe(`[redacted] ${ordinary}`);
  });

  test("secret parameters that the first release sealed still open, and are masked", () => {
    const box = new SecretBox({ SIGNALBOX_SECRET_KEY: randomBytes(32).toString("base64") });
    const redactor = new Redactor();
    const run = { params: { city: "Lyon" }, sealedParams: box.seal('{"token":"abcd1234"}') };
    expect(new Vault(box).loadParams(run, redactor)).toEqual({ city: "Lyon", token: "abcd1234" });
    expect(redactor.text("Lyon abcd1234")).toBe("Lyon [redacted]");
  });

  test("without a key, a plain value is stored and one with a secret is refused", () => {
    const vault = new Vault(new SecretBox({}));
    vault.hideEverywhere(["abcd1234"]);
    expect(vault.store('"plain"', vault.redactor())).toEqual({ shown: '"plain"', sealed: null });
    expect(() => vault.store('"x abcd1234"', vault.redactor())).toThrow("SIGNALBOX_SECRET_KEY");
  });
});
