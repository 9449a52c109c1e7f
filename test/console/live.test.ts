import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Live } from "../../src/interfaces/console/live.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["performance", "setTimeout"] }));
afterEach(() => void vi.useRealTimers());

function rig() {
  const log = [];
  const next = { horizon: "1", general: "", incidents: "", pipelines: [], runIds: [] };
  const live = new Live(async () => {
    log.push("pulse");
    return { ...next };
  });
  const read = async (names) => {
    log.push(names.join());
    return names;
  };
  const look = async (names) =>
    (await live.begin()).share(names.join(), (inner) => inner.each("cells", names, read));
  /** What fifty consoles on two pages cause, a second later. */
  async function round(change = {}) {
    Object.assign(next, { pipelines: [] }, change);
    vi.advanceTimersByTime(1000);
    await Promise.all(Array.from({ length: 50 }, (_, index) => look(index % 2 ? ["b", "c"] : ["a", "b"])));
    return log.splice(0);
  }
  return { live, round };
}

test("fifty consoles read each thing once, and again only when it has changed", async () => {
  const { round } = rig();
  expect(await round()).toEqual(["pulse", "a,b", "c"]);
  expect(await round()).toEqual(["pulse"]);
  expect(await round({ pipelines: ["b", "other"] })).toEqual(["pulse", "b"]);
  expect(await round({ general: "a deploy" })).toEqual(["pulse", "a,b", "c"]);
});

test("a failure is not kept", async () => {
  const reading = await rig().live.begin();
  await expect(reading.share("key", () => Promise.reject(new Error("away")))).rejects.toThrow("away");
  expect(await reading.share("key", async () => "back")).toBe("back");
});
