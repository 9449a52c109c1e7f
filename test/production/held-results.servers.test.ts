import { expect, test } from "vitest";
import { beginSlow, type OtherSession, otherSession, SCRIPTS } from "../support/postgres.ts";
import { startTestSignalbox } from "../support/signalbox.ts";

async function open(onTestFinished) {
  const box = await startTestSignalbox({ servers: true, files: SCRIPTS, env: { SIGNALBOX_LEASE: "4s" } });
  const admin = await otherSession(box.env.DATABASE_URL);
  onTestFinished(async () => {
    await admin.end();
    await box.stop();
  });
  return { box, admin };
}

/** Each begins a spell, and returns what ends it. */
type Spell = (admin: OtherSession) => Promise<() => Promise<unknown>>;

const locking =
  (timeout: string, lock: string): Spell =>
  async (admin) => {
    await admin.setDefault(`set ${timeout} = '500ms'`);
    await admin.run(`begin; ${lock}`);
    return async () => {
      await admin.run("commit");
      await admin.setDefault(`reset ${timeout}`);
    };
  };

const raising =
  (code: string): Spell =>
  async (admin) => {
    await admin.run(`
      create function refuse() returns trigger language plpgsql as $$ begin raise using errcode = '${code}'; end $$;
      create trigger refuse before update on tasks for each row execute function refuse()`);
    return () => admin.run("drop trigger refuse on tasks");
  };

const SPELLS: Record<string, Spell> = {
  "a read-only spell": async (admin) => {
    await admin.setDefault("set default_transaction_read_only = on");
    return () =>
      admin.run(`do $$ begin execute format('alter database %I reset all', current_database()); end $$`);
  },
  "a table lock that meets lock_timeout": locking("lock_timeout", "lock tasks in share mode"),
  "a row lock that meets statement_timeout": locking("statement_timeout", "select from tasks for update"),
  "deadlock errors": raising("deadlock_detected"),
  "errors of no known kind": raising("internal_error"),
};

test.concurrent.for(Object.keys(SPELLS))(
  "a result and its lease outlast %s",
  async (name, { expect, onTestFinished }) => {
    const { box, admin } = await open(onTestFinished);
    const slow = await beginSlow(box);
    const end = await SPELLS[name](admin);
    await slow.letGo();
    const longOver = "select from tasks where lease_until < clock_timestamp() - interval '3 s'";
    while ((await admin.run(longOver)).length === 0) {
      expect(await admin.run("select state from tasks")).toEqual([{ state: "running" }]);
      await admin.run("select pg_sleep(0.2)");
    }
    await end();
    while ((await admin.run("select from tasks where state = 'running'")).length > 0)
      await admin.run("select pg_sleep(0.1)");
    expect(await admin.run("select state, attempts, error from tasks")).toEqual([
      { state: "succeeded", attempts: 1, error: null },
    ]);
  },
);

test("a result that can never be stored fails with the cause, and a log that cannot be costs nothing", async ({
  onTestFinished,
}) => {
  const { box, admin } = await open(onTestFinished);
  await admin.run(`alter table logs add constraint no_logs check (false);
    alter table tasks add constraint not_this_one check (state <> 'succeeded' or run_id <> 1)`);
  const refused = await box.trigger("quick");
  const slow = await beginSlow(box);
  await slow.letGo();
  expect((await box.finished(slow.id)).state).toBe("succeeded");
  await box.finished(refused.id);
  expect((await box.tasks(refused.id)).work.error).toMatch(
    /cannot be kept. The database refuses it.*not_this_one/,
  );
});
