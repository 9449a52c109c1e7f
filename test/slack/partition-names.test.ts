import { afterAll, expect, test } from "vitest";
import { readWords } from "../../commands/reports/asked.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { parseDate } from "../../src/model/calendar/typed-dates.ts";
import { findKeyIn } from "../../src/model/grammar/names.ts";
import { parseTopic } from "../../src/model/grammar/topics.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";
import { startPlatform } from "../reports/platform.ts";

const { box } = await startPlatform();
afterAll(() => box.stop());

const names = {
  "acme-austin": "",
  "acme-york": "York",
  "acme-sao-paulo": "São Paulo",
  "bolt-sao-paulo": "São Paulo",
  "acme-1f3a": "東京",
  "acme-77b0": "大阪",
  "bolt-77b0": "大阪",
  "shard-5": "",
};
for (const [key, name] of Object.entries(names))
  await putPartition(box.services, SYSTEM, { set: "market", key, values: name ? { name } : {} });
const catalog = await box.services.engine.catalog();

test.each([
  ["ACME_Austin", "acme-austin"],
  ["Austin", "acme-austin"],
  ["東京", "acme-1f3a"],
  ["New York", "acme-new-york"],
  ["York", "acme-york"],
])("%s means %s in a command and in a subscription", (typed, key) => {
  expect(findKeyIn(catalog, "market", typed)).toBe(key);
  expect(parseTopic(catalog, `market:${typed}`).target).toBe(key);
});

test("a city of two operators is a question for a command, and a pattern for a subscription if one fits", () => {
  expect(() => findKeyIn(catalog, "market", "São Paulo")).toThrow("acme-sao-paulo or bolt-sao-paulo");
  expect(parseTopic(catalog, "São Paulo").target).toBe("*-sao-paulo");
  expect(() => parseTopic(catalog, "大阪")).toThrow("acme-77b0 or bolt-77b0");
});

test("the day of a date is not taken for the end of a key", async () => {
  const context = { readCatalog: async () => catalog } as Parameters<typeof readWords>[0];
  const isDate = (text: string) => parseDate(text, "2027-03-10") !== undefined;
  const { filter, when } = await readWords(context, ["5", "Mar", "ml"], isDate, "");
  expect({ filter, when }).toEqual({ filter: { team: "ml" }, when: "5 Mar" });
});
