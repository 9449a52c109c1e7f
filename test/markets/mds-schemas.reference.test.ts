import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import Ajv from "ajv";
import Ajv2020 from "ajv/dist/2020.js";
import { afterAll, expect, test } from "vitest";
import { parse } from "yaml";
import { mediaType } from "../../src/markets/mds/versions.ts";
import { startSampleOperator } from "../../sandbox/mds/operator.ts";

const schemas = join(process.env.SIGNALBOX_REFERENCE_DATA, "mds");
const operator = await startSampleOperator({
  now: () => new Date("2027-03-05T12:30:00Z"),
  versions: ["0.4", "1.2", "2.0"],
});
afterAll(() => operator.close());

const HOUR = "2027-03-04T21";
const RECENT = `start_time=${Date.parse("2027-03-05T10:00:00Z")}&end_time=${Date.parse("2027-03-05T12:30:00Z")}`;
const options = { strict: false, validateFormats: false };

async function reply(version, path) {
  const headers = { accept: mediaType(version), authorization: `Bearer ${operator.token}` };
  return (await fetch(`${operator.cityUrl("Louisville")}/${path}`, { headers })).json();
}

// The 0.4.1 schema of recent events does not compile, so those are checked as status changes.
test.each([
  ["0.4", "0.4.1/trips", `trips?end_time=${HOUR}`],
  ["0.4", "0.4.1/status_changes", `status_changes?event_time=${HOUR}`],
  ["0.4", "0.4.1/status_changes", `events?${RECENT}`],
  ["1.2", "1.2.0/trips", `trips?end_time=${HOUR}`],
  ["1.2", "1.2.0/status_changes", `status_changes?event_time=${HOUR}`],
  ["1.2", "1.2.0/events", `events?${RECENT}`],
])("an MDS %s reply passes %s (%s)", async (version, schema, path) => {
  const ajv = new Ajv(options).addMetaSchema(
    createRequire(import.meta.url)("ajv/dist/refs/json-schema-draft-06.json"),
  );
  const validate = ajv.compile(JSON.parse(readFileSync(join(schemas, `${schema}.json`), "utf8")));
  const body = await reply(version, path);
  const [records] = Object.values(body.data);
  expect(records.length).toBeGreaterThan(10);
  expect(validate(body) || validate.errors).toBe(true);
  delete records[0].device_id;
  expect(validate(body)).toBe(false);
});

function models() {
  const ajv = new Ajv2020(options);
  const folder = join(schemas, "2.0/models");
  for (const file of readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((name) =>
    name.endsWith(".yaml"),
  )) {
    // Two faults of the published files: `contains` holds a list, and ordinary events match more than one mode.
    const schema = parse(readFileSync(join(folder, file), "utf8"), (key, value) =>
      key === "contains" && Array.isArray(value) ? { enum: value } : value,
    );
    if (file === "event.yaml") schema.allOf = schema.allOf.filter((part) => !part.oneOf);
    ajv.addSchema(schema, `file:///${file}`);
  }
  return ajv;
}

test.each([
  ["trip", `trips?end_time=${HOUR}`],
  ["event", `events/historical?event_time=${HOUR}`],
  ["event", `events/recent?${RECENT}`],
])("every MDS 2.0 %s passes its model (%s)", async (model, path) => {
  const ajv = models();
  const body = await reply("2.0", path);
  const records = body[`${model}s`];
  expect(records.length).toBeGreaterThan(10);
  expect(ajv.validate("file:///response/version.yaml", body)).toBe(true);
  for (const record of records)
    for (const file of [`${model}.yaml`, `modes/micromobility/${model}.yaml`])
      expect(ajv.validate(`file:///${file}`, record) || ajv.errors).toBe(true);
  expect(ajv.validate(`file:///${model}.yaml`, { ...records[0], device_id: undefined })).toBe(false);
});
