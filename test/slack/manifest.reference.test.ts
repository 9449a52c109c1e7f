import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse } from "yaml";

const schema = JSON.parse(
  readFileSync(join(process.env.SIGNALBOX_REFERENCE_DATA!, "slack/manifest.schema.1.0.0.json"), "utf8"),
);
const validate = new Ajv({ strict: false, validateFormats: false, allErrors: true }).compile(schema);

test.each(["manifest.yml", "manifest.http.yml"])("%s passes Slack's manifest schema", (file) => {
  validate(parse(readFileSync(new URL(`../../${file}`, import.meta.url), "utf8")));
  expect(validate.errors).toBeNull();
});

test("the schema does refuse a manifest without a name", () => {
  expect(validate({ display_information: {} })).toBe(false);
});
