import { createHash } from "node:crypto";
import type { Message } from "../../model/message.ts";
import type { Services } from "../../services.ts";
import type { Sql, Transaction } from "../storage/database.ts";

/** In the order they are sent. `final` is the last state of a progress message; only `progress` is paced. */
export const PRIORITIES = ["alert", "normal", "final", "progress"] as const;
type Priority = (typeof PRIORITIES)[number];

/** Each is a duty of its own, so that a slow edit or upload never stands in front of an alert. */
export const URGENT_LANE = "outbox";
export const PROGRESS_LANE = "outbox-progress";

interface OutgoingFile {
  name: string;
  title?: string;
  content: string;
  comment?: string;
}

/** A repeated key edits the message. With `once` it is ignored instead; with `edit`, a new key is. */
type Mode = "once" | "edit";

export interface SlackPayload {
  message?: Message | undefined;
  file?: OutgoingFile | undefined;
  /** A thread reply that the channel sees too. */
  broadcast?: boolean | undefined;
  mode?: Mode | undefined;
  /** In place of `message` for a person who is among a variant's people and groups. The first that fits is sent. */
  variants?: { readers: string[]; message: Message }[] | undefined;
  /** The only people and groups whom its mentions may ping. Absent: all. */
  pings?: string[] | undefined;
  /** For a group among `pings`: the people and groups whom its mention is not to ping. */
  spared?: Record<string, string[]> | undefined;
  /** Which members of a group get it. The others get only edits of a message that they have already. */
  members?: { only?: string[]; except?: string[] } | undefined;
}

export interface Outgoing extends SlackPayload {
  key: string;
  /** A channel, a user, or a user group, whose members each get a direct message. */
  to: string;
  priority: Priority;
  /** The key of the message to reply under. */
  threadOf?: string | undefined;
  /** Where it goes if Signalbox cannot post in `to`. */
  fallbackTo?: string | undefined;
}

type Caller = Pick<Services, "clock" | "queue">;

interface NewRow {
  key: string;
  destination: string;
  fallback_to?: string | undefined;
  thread_of?: string | undefined;
  priority: number;
  payload: string;
  mode: Mode | undefined;
}

export function hashOf(text: string): string {
  return createHash("sha256").update(text).digest("base64url").slice(0, 22);
}

export async function enqueue(services: Caller, tx: Transaction, items: Outgoing[]): Promise<void> {
  const rows = items.map(
    ({
      key,
      to,
      priority,
      threadOf,
      fallbackTo,
      message,
      file,
      broadcast,
      mode,
      variants,
      pings,
      spared,
      members,
    }) => ({
      key,
      destination: to,
      fallback_to: fallbackTo,
      thread_of: threadOf,
      // An upload is slow, so it never shares a lane with alerts.
      priority: PRIORITIES.indexOf(file ? "final" : priority),
      payload: JSON.stringify({
        message,
        file,
        broadcast,
        mode,
        variants,
        pings,
        spared,
        members,
      } satisfies SlackPayload),
      mode: file ? "once" : mode,
    }),
  );
  const priorities = await store(services, tx, "slack", rows);
  const lanes = priorities.map((index) =>
    index < PRIORITIES.indexOf("final") ? URGENT_LANE : PROGRESS_LANE,
  );
  for (const lane of new Set(lanes)) tx.afterCommit(() => services.queue.wake(lane));
}

export function transportLane(transport: string): string {
  return `outbox-${transport}`;
}

/** For email, webhooks and the like. Each key is sent once. */
export async function enqueueFor(
  services: Caller,
  tx: Transaction,
  transport: string,
  items: { key: string; to: string; payload: unknown }[],
): Promise<void> {
  const rows = items.map(({ key, to, payload }): NewRow => {
    return { key, destination: to, priority: 0, payload: JSON.stringify(payload), mode: "once" };
  });
  const stored = await store(services, tx, transport, rows);
  if (stored.length > 0) tx.afterCommit(() => services.queue.wake(transportLane(transport)));
}

/** Returns the priorities of the rows that changed. */
async function store(services: Caller, sql: Sql, transport: string, rows: NewRow[]): Promise<number[]> {
  if (rows.length === 0) return [];
  const newest = new Map<string, NewRow & { hash: string }>();
  for (const row of rows) {
    const earlier = newest.get(row.key);
    if (earlier && row.mode === "once") continue;
    newest.set(row.key, { ...row, mode: earlier ? earlier.mode : row.mode, hash: hashOf(row.payload) });
  }
  const changed = await sql.query<{ priority: number }>(
    `with given as (
       select * from rows from (json_to_recordset($1) as (key text, destination text, fallback_to text,
         thread_of text, priority smallint, payload text, hash text, mode text)) with ordinality
     )
     insert into outbox (key, transport, destination, fallback_to, thread_of, priority, payload, hash, queued_at, due_at)
     select key, $2, destination, fallback_to, thread_of, priority, payload::json, hash, $3, $3 from given
     where mode is distinct from 'edit' or exists (select from outbox where outbox.key = given.key)
     order by ordinality
     on conflict (key) do update set
       payload = excluded.payload,
       hash = excluded.hash,
       picture_checks = 0,
       priority = case when outbox.due_at is null then excluded.priority else least(outbox.priority, excluded.priority) end,
       queued_at = case when outbox.due_at is null then excluded.queued_at else outbox.queued_at end,
       due_at = coalesce(outbox.due_at, excluded.due_at)
     where outbox.hash <> excluded.hash and excluded.key <> all($4)
     returning priority`,
    [
      JSON.stringify([...newest.values()]),
      transport,
      services.clock.now(),
      [...newest.values()].filter((row) => row.mode === "once").map((row) => row.key),
    ],
  );
  return changed.map((row) => row.priority);
}
