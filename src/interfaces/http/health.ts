import { Router } from "express";
import { SECOND } from "../../model/clock.ts";
import { messageOf } from "../../model/errors.ts";
import { settlesWithin } from "../../platform/within.ts";
import type { Services } from "../../services.ts";

export type Health = Record<string, { ok: boolean; detail?: string | undefined }>;

const ANSWER_WITHIN = 2 * SECOND;

export async function checkHealth(
  { db, queue }: Services,
  slack: { state: string; detail: string },
): Promise<Health> {
  const database = await db.query("select").then(
    () => ({ ok: true }),
    (error: unknown) => ({ ok: false, detail: messageOf(error) }),
  );
  return {
    database,
    queue: queue.ready() ? { ok: true } : { ok: false, detail: "Redis cannot be reached." },
    slack: { ok: slack.state !== "down", detail: slack.detail },
  };
}

/**
 * Both paths show every check. Only `/readyz` fails when a check does, because a restart fixes no outage of
 * Postgres, Redis or Slack, and would lose the attempts in flight.
 */
export function healthRouter(health: () => Promise<Health>): Router {
  let inFlight: Promise<Health> | undefined;

  async function report(): Promise<{ ok: boolean; checks: Health }> {
    // These paths are open, so callers share one round of checks rather than each taking a connection.
    inFlight ??= inTime(health()).finally(() => (inFlight = undefined));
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

async function inTime(checking: Promise<Health>): Promise<Health> {
  if (!(await settlesWithin(checking, ANSWER_WITHIN))) return failed("The checks did not answer in time.");
  return checking.catch((error: unknown) => failed(messageOf(error)));
}

function failed(detail: string): Health {
  return { checks: { ok: false, detail } };
}
