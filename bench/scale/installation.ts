import { fileURLToPath } from "node:url";
import pg from "pg";
import type { Role } from "../../src/model/duty.ts";
import { type SampleOperator, startSampleOperator } from "../../sandbox/mds/operator.ts";
import { startSlack, type TestSlack } from "../../test/support/slack.ts";
import type { Arena } from "../harness/arena.ts";
import type { Api } from "../harness/http.ts";
import { startService } from "../harness/service.ts";
import { BUILD, productionEnv } from "../systems/signalbox.ts";
import { SEEDED_AT, SharedClock } from "./clock.ts";
import { FAILING } from "./project.ts";

const SERVER = fileURLToPath(new URL("server.ts", import.meta.url));
// Fixed, because the seeded credentials go only to the origin they were stored for.
const OPERATOR_PORT = 28_731;

export interface Installation extends Arena {
  api: Api;
  /** What the command line needs to reach it. */
  env: Record<string, string>;
  clock: SharedClock;
  slack: TestSlack;
  operator: SampleOperator;
  /** The first column of the first row, as a number. */
  number: (query: string, values?: unknown[]) => Promise<number>;
}

/** Runs Signalbox on the arena's project and database, with Slack and an MDS operator, its clock held before midnight. */
export async function withInstallation<T>(
  arena: Arena,
  roles: Role[],
  work: (installation: Installation) => Promise<T>,
): Promise<T> {
  const clock = new SharedClock(arena.folder);
  clock.holdAt(SEEDED_AT);
  const operator = await startSampleOperator({
    port: OPERATOR_PORT,
    now: () => clock.now(),
    tripsPerHour: 5,
  });
  const slack = await startSlack({
    clock,
    channels: FAILING.map(({ name, channel }) => ({ id: channel, name })),
  });
  const pool = new pg.Pool({ connectionString: arena.databaseUrl });
  const number = async (text: string, values: unknown[] = []): Promise<number> =>
    Number((await pool.query({ text, values, rowMode: "array" })).rows[0]?.[0]);
  const env = { ...productionEnv(arena), ...slack.env, BUILD };
  try {
    const { api, url, stop } = await startService(
      ["--import", import.meta.resolve("tsx"), SERVER, ...roles],
      arena.folder,
      env,
    );
    return await work({
      ...arena,
      api,
      env: { ...env, SIGNALBOX_URL: url },
      clock,
      slack,
      operator,
      number,
    }).finally(stop);
  } finally {
    await Promise.all([pool.end(), slack.close(), operator.close()]);
  }
}
