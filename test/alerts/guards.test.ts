import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { pause } from "../../src/operations/pauses/pause.ts";
import { startHub } from "./hub.ts";

test("an incident that cannot be reviewed keeps no other from being told, and is told once a minute later", async () => {
  const names = ["before", "broken", "later"];
  const hub = await startHub(names.map((name) => ({ name, schedule: "0 2 * * *" })));
  const { db } = hub.box.services;
  // The review's last write fails, when its messages are in the outbox already.
  await db.query(
    "alter table incidents add constraint unreviewable check (pipeline <> 'broken' or not ledger ? 'content')",
  );
  for (const name of names) hub.errors.set(name, "boom");
  const told = () =>
    names.flatMap((name) =>
      hub
        .alerts()
        .filter((text) => text.includes(`${name}* failed`))
        .map(() => name),
    );
  await hub.at("2027-02-01T02:00Z");
  expect(told()).toEqual(["before", "later"]);

  await db.query("alter table incidents drop constraint unreviewable");
  await hub.at("2027-02-01T02:01Z");
  expect(told()).toEqual(names);
});

test("a webhook's redirect is not followed, and the admins hear of it", async () => {
  const paths = [];
  const server = createServer((request, response) => {
    paths.push(request.url);
    response.writeHead(request.url === "/hook" ? 307 : 200, { location: "/elsewhere" }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const to = [`http://127.0.0.1:${server.address().port}/hook`];
  const hub = await startHub([{ name: "job", alerts: { escalate: { after: "10m", to } } }]);
  hub.errors.set("job", "boom");
  await hub.run("job");
  await hub.box.liveUntil("2027-02-01T00:45Z");
  expect(paths).toEqual(["/hook"]);
  expect(hub.alerts("U0ADMIN")).toEqual([expect.stringContaining("answered 307")]);
});

test("a success after the deadline misses it, even if it comes before anyone has looked", async () => {
  const hub = await startHub([{ name: "job", sla: "30m" }]);
  hub.errors.set("job", () => {
    hub.box.clock.set(new Date("2027-02-01T01:00:01Z"));
  });
  await hub.run("job");
  await hub.at("2027-02-01T01:01Z");
  expect(await hub.box.runs("job")).toMatchObject([{ state: "succeeded" }]);
  expect(await hub.deadlines("job")).toMatchObject([{ state: "missed" }]);
});

test("a deadline that passes while its pipeline is paused is not counted, though the run had begun", async () => {
  const hub = await startHub([{ name: "job", sla: "30m", waits: true }]);
  await hub.run("job");
  await pause(hub.box.services, SYSTEM, { kind: "pipeline", target: "job" });
  await hub.at("2027-02-01T01:01Z");
  expect(await hub.deadlines("job")).toMatchObject([{ state: "waived" }]);
  expect(hub.alerts()).toEqual([]);
});
