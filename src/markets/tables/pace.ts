import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Settings } from "../../model/settings.ts";
import type { Sql } from "../../platform/storage/database.ts";
import type { Gate, Outcome } from "../mds/sender.ts";

// Table: mds_pace.

type RequestLimits = Pick<Settings["mds"], "concurrentRequests" | "requestsPerSecond">;

/** A killed machine's places come free after this long. Live requests renew theirs. */
const LEASE_SECONDS = 12;
/** Each step of strain halves both limits and doubles the pause that follows a strained reply. */
const MAX_STRAIN = 5;
const RECOVERY_PER_REPLY = 0.1;
const BASE_PAUSE_SECONDS = 0.1;
const MAX_PAUSE_SECONDS = 900;
const POLL_MS = 20;
const TURN_SECONDS = 0.5;

const NOW = "extract(epoch from clock_timestamp())::float8";
const LIVE = `jsonb_each(in_flight) as lease where lease.value::float8 > ${NOW}`;
const COOLING = `unnest(cooling) as until where until > ${NOW}`;

// A request counts against the rate until a window after its *end*. Only then is it certain to have reached the
// server a window ago, whatever the delays between this row and the operator.
const TAKE_PLACE = `
  update mds_pace set
    in_flight = (select coalesce(jsonb_object_agg(key, value), '{}') from ${LIVE})
      || jsonb_build_object($2::text, ${NOW} + ${LEASE_SECONDS}),
    next_turn_until = 0
  where operator_key = $1 and paused_until <= ${NOW} and (next_turn = $3 or next_turn_until <= ${NOW})
    and (select count(*) from ${LIVE}) < ceil($4::float8 / 2 ^ floor(strain))
    and (select count(*) from ${LIVE}) + (select count(*) from ${COOLING}) < ceil($5::float8 / 2 ^ floor(strain))
  returning 1`;

const JOIN_LINE = `
  insert into mds_pace as pace (operator_key) values ($1)
  on conflict (operator_key) do update set
    next_turn = case when pace.next_turn_until <= ${NOW} then $2 else pace.next_turn end,
    next_turn_until = case when pace.next_turn_until <= ${NOW} or pace.next_turn = $2
      then ${NOW} + ${TURN_SECONDS} else pace.next_turn_until end
  returning paused_until - ${NOW} as paused_for`;

const RENEW = `
  update mds_pace set in_flight = jsonb_set(in_flight, array[$2], to_jsonb(${NOW} + ${LEASE_SECONDS}), false)
  where operator_key = $1`;

// Requests that were under way together when the trouble began count as one step of strain.
const GIVE_BACK = `
  update mds_pace set
    in_flight = in_flight - $2::text,
    cooling = array(select until from ${COOLING}) || (${NOW} + $3::float8),
    strain = case when not $4 then greatest(0, strain - ${RECOVERY_PER_REPLY})
      when paused_until > ${NOW} then strain else least(${MAX_STRAIN}, strain + 1) end,
    paused_until = case when not $4 then paused_until
      else greatest(paused_until, ${NOW} + greatest($5::float8, ${BASE_PAUSE_SECONDS} * 2 ^ strain)) end
  where operator_key = $1`;

/** One machine's waiters for one operator. Only the first of them asks the database. */
interface Line {
  id: string;
  last: Promise<unknown>;
  placeFreed?: () => void;
}

const linesByDatabase = new WeakMap<Sql, Map<string, Line>>();

function lineFor(sql: Sql, operatorKey: string): Line {
  const lines = linesByDatabase.get(sql) ?? new Map<string, Line>();
  const line = lines.get(operatorKey) ?? { id: randomUUID(), last: Promise.resolve() };
  linesByDatabase.set(sql, lines.set(operatorKey, line));
  return line;
}

/** One limit on an operator's concurrent requests and request rate, shared by every task on every machine. */
export function operatorGate(sql: Sql, operatorKey: string, limits: RequestLimits): Gate {
  const line = lineFor(sql, operatorKey);
  const perWindow = Math.max(1, Math.floor(limits.requestsPerSecond));
  const windowSeconds = Math.max(1, 1 / limits.requestsPerSecond);

  async function takePlace(request: string, signal?: AbortSignal): Promise<void> {
    for (let refusals = 0; ; refusals++) {
      signal?.throwIfAborted();
      const freed = new Promise<void>((resolve) => (line.placeFreed = resolve));
      const taken = await sql.query(TAKE_PLACE, [
        operatorKey,
        request,
        line.id,
        limits.concurrentRequests,
        perWindow,
      ]);
      if (taken.length > 0) return;
      const [pace] = await sql.query<{ pausedFor: number }>(JOIN_LINE, [operatorKey, line.id]);
      const wait = Math.max(POLL_MS * (1 + refusals / 2), (pace?.pausedFor ?? 0) * 1000);
      await Promise.race([freed, sleep(Math.min(wait, (TURN_SECONDS * 1000) / 2))]);
    }
  }

  return async (signal) => {
    const request = randomUUID().slice(0, 13);
    const turn = line.last.then(() => takePlace(request, signal));
    line.last = turn.catch(() => {});
    await waitUnlessAborted(turn, signal);
    // A renewal that fails is made up for by the next; if the database stays away, so does every other machine.
    const renew = (): void => void sql.query(RENEW, [operatorKey, request]).catch(() => {});
    const heartbeat = setInterval(renew, (LEASE_SECONDS * 1000) / 4);
    return async ({ strained, retryAfterSeconds = 0 }: Outcome) => {
      clearInterval(heartbeat);
      const pause = Math.min(retryAfterSeconds, MAX_PAUSE_SECONDS);
      await sql.query(GIVE_BACK, [operatorKey, request, windowSeconds, strained, pause]);
      line.placeFreed?.();
    };
  };
}

/** A cancelled task leaves at once, even from behind a waiter that sits out a long Retry-After. */
function waitUnlessAborted(turn: Promise<void>, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const leave = (): void => reject(signal?.reason);
    signal?.addEventListener("abort", leave);
    turn.then(resolve, reject).finally(() => signal?.removeEventListener("abort", leave));
  });
}
