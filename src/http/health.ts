import { setTimeout as sleep } from "node:timers/promises";
import { Router } from "express";
import { SECOND } from "../model/clock.ts";
import { messageOf } from "../model/errors.ts";

export type Health = Record<string, { ok: boolean; detail?: string | undefined }>;

const ANSWER_WITHIN = 2 * SECOND;

/**
 * Both paths show every check. Only `/readyz` fails with them: a restart mends no outage of Postgres, Redis or Slack,
 * and would lose the attempts in flight.
 */
export function healthRouter(health: () => Promise<Health>): Router {
  let inFlight: Promise<Health> | undefined;

  async function report(): Promise<{ ok: boolean; checks: Health }> {
    // These paths are open, so callers share one round of checks rather than each taking a connection.
    inFlight ??= Promise.race([
      health().catch((error: unknown) => failed(messageOf(error))),
      sleep(ANSWER_WITHIN, failed("The checks did not answer in time."), { ref: false }),
    ]).finally(() => (inFlight = undefined));
    const checks = await inFlight;
    return { ok: Object.values(checks).every((check) => check.ok), checks };
  }

  return Router()
    .get("/healthz", async (_request, response) => response.json(await report()))
    .get("/readyz", async (_request, response) => {
      const result = await report();
      response.status(result.ok ? 200 : 503).json(result);
    });
}

function failed(detail: string): Health {
  return { checks: { ok: false, detail } };
}
