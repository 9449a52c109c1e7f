import { randomBytes } from "node:crypto";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { pino } from "pino";
import { DAY, MINUTE } from "../src/model/clock.ts";
import { type SampleOperator, startSampleOperator } from "../sandbox/mds/operator.ts";
import { type SlackSandbox, startSlackSandbox } from "../sandbox/slack/sandbox.ts";
import type { Sql } from "../src/platform/storage/database.ts";
import { connectPostgres } from "../src/platform/storage/postgres.ts";
import { writeEdition } from "./editions.ts";
import { Member } from "./member.ts";
import { type Platform, startPlatform } from "./platform.ts";
import { Postgres } from "./postgres.ts";
import { CODE_MEMORY, PAST_DAYS } from "./project/shapes.ts";
import { Redis } from "./redis.ts";

export interface ClusterOptions {
  dir: string;
  /** The built product's entry point. */
  main: string;
  /** Milliseconds. */
  lease: number;
  concurrency?: number;
}

export interface Cluster extends ClusterOptions {
  members: Member[];
  postgres: Postgres;
  redis: Redis;
  /** By a link that no fault cuts. */
  sql: Sql;
  slack: SlackSandbox;
  platform: Platform;
  operator: SampleOperator;
  token: string;
  /** The value of a secret parameter that tasks do their best to leak. */
  password: string;
  secrets: Record<string, string>;
  /** The names of the secrets that were sent to Redis. */
  sentToRedis: Set<string>;
  journal: string;
  firstMinute: Date;
  firstDay: Date;
  stop(): Promise<void>;
}

export const TRIPS_PER_HOUR = 20;
const SKEWS = [-30_000, 0, 30_000];

function floored(time: number, step: number): Date {
  return new Date(Math.floor(time / step) * step);
}

/** Three schedulers and three workers whose clocks lie a minute apart, all started at once on an empty database. */
export async function startCluster(options: ClusterOptions): Promise<Cluster> {
  const { dir, main, lease, concurrency = 64 } = options;
  const journal = join(dir, "journal");
  await mkdir(journal);
  const secret = (): string => randomBytes(18).toString("hex");
  const [token, password] = [secret(), secret()];
  const [postgres, redis] = await Promise.all([Postgres.start(), Redis.start()]);
  const slack = await startSlackSandbox({ manifest: join(import.meta.dirname, "../manifest.yml") });
  const platform = await startPlatform();
  const operator = await startSampleOperator({ token: secret(), tripsPerHour: TRIPS_PER_HOUR });
  const firstMinute = floored(Date.now() - 2 * MINUTE, MINUTE);
  const firstDay = floored(Date.now() - PAST_DAYS * DAY, DAY);
  const secretEnv = {
    SIGNALBOX_API_TOKEN: token,
    SIGNALBOX_SECRET_KEY: randomBytes(32).toString("base64"),
    CHAOS_AIRFLOW_TOKEN: secret(),
  };
  const secrets = { ...secretEnv, password, "the operator's token": operator.token };
  const sentToRedis = new Set<string>();
  const watchRedis = (bytes: Buffer): void => {
    for (const [name, value] of Object.entries(secrets)) if (bytes.includes(value)) sentToRedis.add(name);
  };
  const env = {
    ...secretEnv,
    ...slack.env,
    PATH: process.env.PATH,
    ...(await writeEdition(dir, firstDay, 0)),
    SIGNALBOX_CODE_MEMORY: String(CODE_MEMORY),
    SIGNALBOX_LEASE: `${lease}ms`,
    SIGNALBOX_CONCURRENCY: String(concurrency),
    CHAOS_JOURNAL: journal,
    CHAOS_AIRFLOW_URL: platform.url,
    CHAOS_FIRST_MINUTE: firstMinute.toISOString(),
    CHAOS_FIRST_DAY: firstDay.toISOString().slice(0, 10),
  };
  const members: Member[] = [];
  for (const kind of ["scheduler", "worker"] as const) {
    for (const [index, skew] of SKEWS.entries()) {
      const name = `${kind}-${index + 1}`;
      members.push(
        new Member({
          name,
          kind,
          role: kind === "worker" ? "worker" : "scheduler,slack",
          node: ["--require", join(import.meta.dirname, "skew.cjs"), main],
          env,
          skew,
          clockFile: join(dir, `${name}.clock`),
          logFile: join(dir, `${name}.log`),
          postgres: await postgres.link(),
          redis: await redis.link(watchRedis),
        }),
      );
    }
  }
  const sql = connectPostgres(
    `${(await postgres.link()).url}?application_name=chaos`,
    pino({ level: "silent" }),
  );
  await Promise.all(members.map((member) => member.start()));
  return {
    ...options,
    members,
    postgres,
    redis,
    slack,
    platform,
    operator,
    token,
    password,
    secrets,
    sentToRedis,
    journal,
    firstMinute,
    firstDay,
    sql,
    async stop() {
      await Promise.all(members.map((member) => member.stop()));
      platform.close();
      await Promise.all([sql.close(), slack.close(), operator.close()]);
      await Promise.all([postgres.stop(), redis.stop()]);
    },
  };
}
