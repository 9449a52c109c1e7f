import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { postgresProgram } from "../../scripts/servers.ts";
import { pipeline } from "../../src/index.ts";
import { begin, projectOf } from "../jobs/project.ts";
import { apiOf } from "../support/api.ts";
import { emptyRedis, serverStorage } from "../support/database.ts";
import { AirflowStandIn } from "../support/platforms/airflow.ts";
import { startTestSignalbox } from "../support/signalbox.ts";

test("a dump restored into a new database, with an empty Redis, carries on where it stopped", async () => {
  const did: string[] = [];
  let restored = false;
  const pipelines = [
    pipeline({ name: "copy", maxActiveRuns: 1, params: { password: { type: "secret" } } }, ({ task }) => {
      const first = task("first", ({ run }) => did.push(`first ${run.id}`));
      task("second", { needs: [first], idempotent: true }, async ({ checkpoint, params, signal }) => {
        if (restored)
          return { from: checkpoint.value ?? null, password: params.password === "hunter2-hunter2" };
        await checkpoint.save("half way");
        did.push("saved");
        return new Promise((resolve) => signal.addEventListener("abort", resolve));
      });
    }),
    pipeline({ name: "offered" }, ({ task }) => task("only", { queue: "elsewhere" }, () => "ran")),
    pipeline({ name: "listening" }, { wait: { event: "landed" } }),
    pipeline({ name: "hourly", schedule: "0 * * * *" }, ({ task }) =>
      task("only", ({ slot }) => did.push(slot!.toISOString())),
    ),
  ];
  const env = { SIGNALBOX_QUEUES: "default", SIGNALBOX_LEASE: "3s" };
  const box = await startTestSignalbox({ servers: true, pipelines, env, now: "2027-02-01T00:30:00Z" });
  const target = await serverStorage();
  onTestFinished(() => box.stop().then(() => target.drop()));
  const api = apiOf(box);
  const { token } = (await api("POST", "/v1/tokens", { name: "events", scopes: ["run"] })).body;
  const params = { password: "hunter2-hunter2" };
  const runs = [];
  for (const name of ["copy", "copy", "offered", "listening"])
    runs.push(await box.trigger(name, name === "copy" ? { params } : {}));
  await box.moveTo("2027-02-01T01:00:00Z");
  await box.finished((await box.runs("hourly"))[0].id);
  await expect.poll(() => did).toContain("saved");

  // The commands of docs/operations.md, with the dump taken while Signalbox runs.
  const dump = join(box.dir, "signalbox.dump");
  await execa(postgresProgram("pg_dump"), ["--format", "custom", "--file", dump, box.env.DATABASE_URL!]);
  await box.restart(async () => {
    const flags = ["--no-owner", "--no-privileges", "--single-transaction"];
    await execa(postgresProgram("pg_restore"), [...flags, "--dbname", target.env.DATABASE_URL, dump]);
    await emptyRedis(box.env);
    Object.assign(box.env, target.env, { SIGNALBOX_QUEUES: "*" });
    box.clock.set(new Date("2027-02-01T03:10:00Z"));
    restored = true;
  });

  expect((await api("POST", "/v1/events", { name: "landed", id: "1" }, token)).status).toBe(200);
  for (const { id } of runs) expect((await box.finished(id)).state).toBe("succeeded");
  expect((await box.tasks(runs[0].id)).second.output).toEqual({ from: "half way", password: true });
  await box.settle();
  expect(did.toSorted()).toEqual([
    ...["01", "02", "03"].map((hour) => `2027-02-01T${hour}:00:00.000Z`),
    `first ${runs[0].id}`,
    `first ${runs[1].id}`,
    "saved",
  ]);
});

test("after a restore, a run that gets a lost run's id starts its own job, and one that was in flight is found", async () => {
  const airflow = await new AirflowStandIn(3).up();
  const job = { airflow: { connection: "airflow", dag: "nightly", conf: { text: "{{ params.text }}" } } };
  const files = projectOf({ load: job }, { connections: { airflow: airflow.connection } });
  const box = await startTestSignalbox({ servers: true, files });
  const target = await serverStorage();
  onTestFinished(() => box.stop().then(() => Promise.all([target.drop(), airflow.down()])));
  airflow.nextStartReply = "lost";
  const inFlight = await begin(box, "load", { text: "in flight" });
  await inFlight.suspended();
  const dump = join(box.dir, "signalbox.dump");
  await execa(postgresProgram("pg_dump"), ["--format", "custom", "--file", dump, box.env.DATABASE_URL!]);
  airflow.onStart = (started) => airflow.succeed(started);
  const lost = await begin(box, "load", { text: "lost" });
  await lost.ended();

  await box.restart(async () => {
    await execa(postgresProgram("pg_restore"), ["--dbname", target.env.DATABASE_URL, dump]);
    await emptyRedis(box.env);
    Object.assign(box.env, target.env);
  });
  const next = await begin(box, "load", { text: "next" });
  expect(next.id).toBe(lost.id);
  airflow.succeed(airflow.jobs[0]!);
  for (const run of [next, inFlight]) expect((await run.ended()).state).toBe("succeeded");
  expect(airflow.jobs.map(({ input }) => input.text)).toEqual(["in flight", "lost", "next"]);
});
