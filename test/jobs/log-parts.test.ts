import { randomBytes } from "node:crypto";
import { gunzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { LogParts } from "../../src/execution/worker/log-parts.ts";
import { LIMITS } from "../../src/model/limits.ts";

function store(parts: LogParts, table = new Map()) {
  for (const part of parts.unstored()) {
    table.set(part.part, part.packed ? gunzipSync(part.packed).toString() : part.text);
    parts.stored(part);
  }
  return table;
}
const textOf = (table) =>
  [...table]
    .sort(([a], [b]) => a - b)
    .map(([, text]) => text)
    .join("");

test("whatever the sizes of writes and the moments of storing, the parts add up to the text", () => {
  const write = fc.tuple(fc.constantFrom("a\n", "é", "🚲"), fc.constantFrom(1, 3000, 70_001), fc.boolean());
  fc.assert(
    fc.property(fc.array(write, { maxLength: 12 }), (writes) => {
      const [parts, table] = [new LogParts(0), new Map()];
      for (const [unit, times, stores] of writes) {
        parts.add(unit.repeat(times));
        if (stores) store(parts, table);
      }
      return textOf(store(parts, table)) === writes.map(([unit, times]) => unit.repeat(times)).join("");
    }),
    { seed: 1, numRuns: 40 },
  );
});

test("a trickle does not make a part for each line", () => {
  const [parts, table] = [new LogParts(0), new Map()];
  for (let line = 0; line < 2000; line++) {
    parts.add("a short line\n");
    store(parts, table);
  }
  expect(table.size).toBe(4);
});

test("at the limit, counted over the attempt's turns, the middle is left out and the end is kept", () => {
  const earlier = LIMITS.logBytes - 2 * 1024 * 1024;
  const parts = new LogParts(earlier);
  const written = `first\n${"x".repeat(9_000_000)}last\n`;
  parts.add(written);
  const text = textOf(store(parts));
  const [head, left, tail] = text.split(/\n… ([\d,]+) bytes left out …\n/);
  expect([head.slice(0, 6), tail.slice(-5)]).toEqual(["first\n", "last\n"]);
  expect(head.length + Number(left.replaceAll(",", "")) + tail.length).toBe(written.length);
  expect(earlier + text.length).toBeLessThanOrEqual(LIMITS.logBytes);

  const later = new LogParts(earlier + head.length);
  later.add("the next turn\n");
  expect(textOf(store(later))).toBe("\n… more left out …\nthe next turn\n");
});

test("what waits for the database is bounded", () => {
  const parts = new LogParts(0);
  const noise = randomBytes(750_000).toString("base64");
  for (let written = 0; written < 1.5 * LIMITS.logBacklogBytes; written += noise.length) parts.add(noise);
  parts.add("last\n");
  const waiting = parts.unstored();
  expect(waiting.reduce((sum, part) => sum + part.packed!.length, 0)).toBeLessThan(
    1.03 * LIMITS.logBacklogBytes,
  );
  expect(gunzipSync(waiting.at(-1)!.packed!).toString()).toMatch(/^\n… [\d,]+ bytes left out …\n.*last\n$/);
});
