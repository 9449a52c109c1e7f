import { Router } from "express";
import { SECOND } from "../../model/clock.ts";
import { messageOf } from "../../model/errors.ts";
import { settlesWithin } from "../../platform/within.ts";
import { watchSql } from "../../platform/storage/database.ts";
import { databaseProblem } from "../../scheduler/index.ts";
import type { Services } from "../../services.ts";

export type Health = Record<string, { ok: boolean; detail?: string | undefined }>;

const ANSWER_WITHIN = 2.2 * SECOND;

/** Tries what work needs: a write to Postgres, the engine's lock, and a write to Redis. */
export async function checkHealth(
  { db, queue }: Services,
  slack: { state: string; detail: string },
): Promise<Health> {
  const [database, redis] = await Promise.all([
    check("Postgres", databaseProblem(watchSql(db))),
    check(
      "The queue",
      queue.probe().then(() => undefined, messageOf),
    ),
  ]);
  return { database, queue: redis, slack: { ok: slack.state !== "down", detail: slack.detail } };
}

async function check(part: string, problem: Promise<string | undefined>): Promise<Health[string]> {
  const detail = (await settlesWithin(problem, ANSWER_WITHIN))
    ? await problem
    : `${part} does not answer in time.`;
  return { ok: detail === undefined, detail };
}

/**
 * Both paths show every check. Only `/readyz` fails when a check does, because a restart fixes no outage of
 * Postgres, Redis or Slack, and would lose the attempts in flight.
 */
export function healthRouter(health: () => Promise<Health>): Router {
  let inFlight: Promise<Health> | undefined;

  async function report(): Promise<{ ok: boolean; checks: Health }> {
    // These paths are open, so callers share one round of checks rather than each taking a connection.
    inFlight ??= health().finally(() => (inFlight = undefined));
    const checks = await inFlight;
    return { ok: Object.values(checks).every(({ ok }) => ok), checks };
  }

  return Router()
    .get("/healthz", async (_request, response) => response.json(await report()))
    .get("/readyz", async (_request, response) => {
      const result = await report();
      response.status(result.ok ? 200 : 503).json(result);
    });
}
