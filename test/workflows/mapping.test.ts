import { readFile } from "node:fs/promises";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { pipeline } from "../../src/index.ts";
import { MINUTE } from "../../src/model/clock.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { cancel, mark } from "../../src/operations/runs/change-run.ts";
import { logs } from "../../src/operations/runs/logs.ts";
import { listItems } from "../../src/operations/runs/runs.ts";
import { explain } from "../scheduling/world.ts";
import { makeGates } from "../support/gates.ts";
import { startTestSignalbox } from "../support/signalbox.ts";

const gates = makeGates();
const ran: string[] = [];
const failing = new Set<string>();
const SECRET = "tok+a/b=123456";
const params = { feeds: { type: "json" } } as const;

const pipelines = [
  pipeline({ name: "feeds", params }, ({ task }) => {
    const list = task("list", ({ params }) => params.feeds as string[]);
    const load = task("load", { forEach: list, concurrency: 1 }, async ({ item, index, log, checkpoint }) => {
      ran.push(item);
      log(`loading ${item}`);
      const resumed = checkpoint.value !== undefined;
      await checkpoint.save(1);
      if (failing.has(item)) throw new Error("disk full");
      return `${index}:${item}${resumed ? " resumed" : ""}`;
    });
    task("join", { inputs: { load } }, ({ inputs }) => inputs.load.join());
  }),
  pipeline({ name: "held" }, ({ task }) => {
    const load = task("load", { forEach: ["a", "b", "c"], pool: "two" }, ({ run, item, signal }) =>
      gates.pass(`${run.id} ${item}`, signal),
    );
    task("after", { needs: [load] }, () => {});
  }),
  pipeline({ name: "slow" }, ({ task }) =>
    task("load", { forEach: ["a", "b", "c"] }, async ({ item, signal }) => {
      if (item !== "a") await gates.pass(`slow ${item}`, signal);
      if (item !== "c") throw new Error("no route");
    }),
  ),
  pipeline({ name: "partial" }, ({ task }) => {
    task("fetch", { forEach: ["a", "b", "c"], onFailure: "warn" }, ({ item, secrets }) => {
      secrets.hide("minted-55555");
      if (item === "b") throw new Error("gone");
      return item === "a" ? item : "minted-55555";
    });
    task("parse", { forEach: "{{ tasks.fetch.output | compact }}" }, ({ item }) => (item as string).length);
  }),
  pipeline({ name: "steady" }, ({ task }) =>
    task("load", { retries: 3, retryDelay: "1m", maxRetryDelay: "1m" }, ({ attempt }) => {
      if (attempt < 4) throw new Error("not yet");
    }),
  ),
  pipeline({ name: "retried" }, ({ task }) =>
    task("load", { forEach: [1, 2], retries: 1, retryDelay: "1m" }, ({ item, attempt }) => {
      if (item > attempt) throw new Error("not yet");
      return attempt;
    }),
  ),
  pipeline({ name: "secret", params: { token: { type: "secret" } } }, ({ task }) => {
    const list = task("list", async ({ params, secrets }) => {
      secrets.hide("minted-98765");
      return [`${params.token}`, "minted-98765"];
    });
    const use = task("use", { forEach: list }, ({ item, log }) => (log(item), `<${item}>`));
    task("check", { inputs: { use } }, ({ inputs }) => inputs.use.join() === `<${SECRET}>,<minted-98765>`);
    task("fail", { forEach: list }, ({ item }) => Promise.reject(new Error(`refused ${item}`)));
  }),
];

const listed = (items: string) => `
name: listed
tasks:
  load:
    forEach: ${items}
    env: { ID: "{{ item.id }}", AT: "{{ index }}" }
    script: echo "$ID" >> ran.txt; test "$ID" != bad && echo "\\"$AT $ID\\"" > "$SIGNALBOX_OUTPUT"
`;

let box;
beforeAll(async () => {
  const files = {
    "signalbox.yml": "pools: { two: 2 }",
    "pipelines/listed.yml": listed("[{ id: a }, { id: bad }, { id: c }, { id: d }]"),
  };
  box = await startTestSignalbox({ pipelines, files });
});
afterAll(() => box.stop());
beforeEach(() => (failing.clear(), void ran.splice(0)));

const feeds = async (list) => box.finished((await box.trigger("feeds", { params: { feeds: list } })).id);
const again = async (id, request = {}) => {
  ran.length = 0;
  await rerun(box.services, SYSTEM, { runIds: [id], ...request });
  return box.finished(id);
};

test("items run in the order of their list, and the output is the list of their outputs", async () => {
  const names = "abcdefghijkl".split("");
  const { id, state } = await feeds(names);
  const { load, join, ...others } = await box.tasks(id);
  expect([state, ran, Object.keys(others)]).toEqual(["succeeded", names, ["list"]]);
  expect(load).toMatchObject({ output: names.map((name, at) => `${at}:${name}`), items: { succeeded: 12 } });
  expect(join.output).toBe(load.output.join());
  expect(await logs(box.services, SYSTEM, { runId: id, task: "load[10]" })).toMatchObject({
    item: "k",
    text: "loading k\n",
  });
  await expect(logs(box.services, SYSTEM, { runId: id, task: "load[12]" })).rejects.toThrow("items 0 to 11");
});

test("an empty list succeeds, and anything but a list within the limit fails with the cause", async () => {
  expect((await box.tasks((await feeds([])).id)).load).toMatchObject({
    state: "succeeded",
    output: [],
    items: {},
  });
  expect((await feeds({ a: 1 })).reason).toBe('load failed: "forEach" needs a list, and got a mapping.');
  expect((await feeds(Array(10_001).fill(0))).reason).toContain("10,001 items, and the limit is 10,000");
});

test("one incident names the failed items, and a rerun repeats only those, from their checkpoints", async () => {
  failing.add("b").add("d");
  const { id, reason } = await feeds(["a", "b", "c", "d"]);
  expect(reason).toBe("load failed: 2 of 4 items failed (b, d): disk full");
  expect(await logs(box.services, SYSTEM, { runId: id })).toMatchObject({
    task: "load[1]",
    error: "disk full",
  });
  failing.add("x");
  await feeds(["x"]);
  await box.settle();
  const incidents = await box.services.db.query(
    "select task, error from incidents where error like '%disk full%'",
  );
  expect(incidents).toEqual([{ task: "load", error: expect.stringMatching(/: disk full\nload\[\d\] [bx]/) }]);

  failing.clear();
  expect((await again(id)).state).toBe("succeeded");
  expect(ran).toEqual(["b", "d"]);
  expect((await box.tasks(id)).load.output).toEqual(["0:a", "1:b resumed", "2:c", "3:d resumed"]);
  await again(id, { fromTask: "load" });
  expect((await box.tasks(id)).load.output).toEqual(["0:a", "1:b", "2:c", "3:d"]);
  expect(ran).toHaveLength(4);
});

test("the first item to fail opens the incident, which names the others when the map ends", async () => {
  const incidents = () => box.services.db.query("select task, error from incidents where pipeline = 'slow'");
  const saying = (text) => [{ task: "load", error: expect.stringContaining(text) }];
  const { id } = await box.trigger("slow");
  await expect.poll(incidents).toEqual(saying("1 of 3 items failed so far (a): no route"));
  await Promise.all([gates.open("slow b"), gates.open("slow c")]);
  await box.finished(id);
  await expect.poll(incidents).toEqual(saying("2 of 3 items failed (a, b): no route"));
});

test("the tasks that go on after a failed map get the outputs of the items that succeeded", async () => {
  const { id, state } = await box.finished((await box.trigger("partial")).id);
  const { fetch, parse } = await box.tasks(id);
  expect([state, fetch.output, parse.output]).toEqual(["succeeded", ["a", null, "[redacted]"], [1, 12]]);
});

test("maxRetryDelay keeps the delay from doubling", async () => {
  const { id } = await box.trigger("steady");
  for (const attempts of [1, 2, 3]) {
    await expect.poll(async () => (await box.tasks(id)).load).toMatchObject({ state: "retrying", attempts });
    await box.advance(1.25 * MINUTE);
  }
  expect((await box.finished(id)).state).toBe("succeeded");
});

test("an item that is marked succeeded lets the run go on", async () => {
  failing.add("b");
  const { id } = await feeds(["a", "b"]);
  await mark(box.services, SYSTEM, { runId: id, task: "load[1]", state: "succeeded" });
  expect((await box.finished(id)).state).toBe("succeeded");
  expect([ran, (await box.tasks(id)).load.output]).toEqual([
    ["a", "b"],
    ["0:a", null],
  ]);
});

test("when the list has changed, a rerun keeps the items that have the same value in the same place", async () => {
  const { id } = await box.finished((await box.trigger("listed")).id);
  await box.edit({ "pipelines/listed.yml": listed("[{ id: a }, { id: b }, { id: z }]"), "ran.txt": null });
  await again(id);
  expect((await box.tasks(id)).load).toMatchObject({
    output: ["0 a", "1 b", "2 z"],
    items: { succeeded: 3 },
  });
  expect((await readFile(`${box.dir}/ran.txt`, "utf8")).trim().split("\n").sort()).toEqual(["b", "z"]);
});

test("each item has its own retries", async () => {
  const { id } = await box.trigger("retried");
  await expect.poll(async () => (await box.tasks(id)).load.items).toEqual({ succeeded: 1, retrying: 1 });
  await box.advance(2 * MINUTE);
  await box.finished(id);
  expect((await box.tasks(id)).load.output).toEqual([1, 2]);
});

test("items keep to the pool, are explained by counts, and all stop on a cancel", async () => {
  const { id } = await box.trigger("held");
  await Promise.all([gates.reached(`${id} a`), gates.reached(`${id} b`)]);
  const said = await explain(box, id);
  expect(said).toContain("load has 0 of 3 items done, 2 running, 1 queued");
  expect(said).toMatch(/load\[2\] \(c\) waits: .*two/);
  const get = async (path) =>
    (
      await fetch(`${box.url}/v1/runs/${id}${path}`, { headers: { authorization: `Bearer ${box.token}` } })
    ).json();
  expect((await get("")).tasks[0].items).toEqual({ running: 2, queued: 1 });
  expect(await get("/tasks/load/items?limit=1&cursor=1")).toMatchObject({
    items: [{ index: 1, item: "b" }],
    next: "2",
  });
  expect(await get("/tasks/load/items?state=queued")).toMatchObject({
    items: [{ name: "load[2]" }],
    next: null,
  });

  await cancel(box.services, SYSTEM, { runId: id });
  expect(await box.finished(id)).toMatchObject({ state: "cancelled", openTasks: 0, busyTasks: 0 });
  expect((await box.tasks(id)).load).toMatchObject({ state: "cancelled", items: { cancelled: 3 } });
  expect(await box.services.db.query("select key from limits where used > 0 or parked > 0")).toEqual([]);
});

test("secrets in items reach the work, and are nowhere stored or shown in clear", async () => {
  const { id } = await box.finished((await box.trigger("secret", { params: { token: SECRET } })).id);
  expect((await box.tasks(id)).check.output).toBe(true);
  expect(await listItems(box.services, SYSTEM, { runId: id, task: "use", limit: 9 })).toHaveLength(2);
  await box.settle();
  for (const table of ["tasks", "logs", "runs", "failed_attempts", "incidents"]) {
    const stored = JSON.stringify(await box.services.db.query(`select * from ${table}`));
    expect([table, stored.includes(SECRET), stored.includes("minted-98765")]).toEqual([table, false, false]);
  }
});
