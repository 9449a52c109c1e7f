import { createHash } from "node:crypto";
import type { Services } from "../../services.ts";
import type { Transaction } from "../storage/database.ts";
import {
  type Message,
  PRIORITIES,
  type Priority,
  PROGRESS_LANE,
  type SlackPayload,
  URGENT_LANE,
} from "../../model/message.ts";
import { type NewMessage, storeMessages } from "../tables/outbox/messages.ts";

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
type NewRow = Omit<NewMessage, "hash">;

export function hashOf(text: string): string {
  return createHash("sha256").update(text).digest("base64url").slice(0, 22);
}

export async function enqueue(services: Caller, tx: Transaction, items: Outgoing[]): Promise<void> {
  const rows = items.map((item): NewRow => {
    const { message, file, broadcast, mode, variants, pings, spared, members } = item;
    const payload: SlackPayload = { message, file, broadcast, mode, variants, pings, spared, members };
    return {
      key: item.key,
      destination: item.to,
      fallback_to: item.fallbackTo,
      thread_of: item.threadOf,
      // An upload is slow, so it never shares a lane with alerts.
      priority: PRIORITIES.indexOf(file ? "final" : item.priority),
      payload: JSON.stringify(payload),
      mode: file ? "once" : mode,
    };
  });
  const priorities = await store(services, tx, "slack", rows);
  const lanes = priorities.map((index) =>
    index < PRIORITIES.indexOf("final") ? URGENT_LANE : PROGRESS_LANE,
  );
  for (const lane of new Set(lanes)) tx.afterCommit(() => services.queue.wake(lane));
}

export function transportLane(transport: string): string {
  return `outbox-${transport}`;
}

/** For email, webhooks and the like. Each key is sent once, or with `newestOnly` again whenever its payload has changed. */
export async function enqueueFor(
  services: Caller,
  tx: Transaction,
  transport: string,
  items: { key: string; to: string; payload: unknown }[],
  { newestOnly = false } = {},
): Promise<void> {
  const rows = items.map(({ key, to, payload }): NewRow => {
    const mode = newestOnly ? undefined : "once";
    return { key, destination: to, priority: 0, payload: JSON.stringify(payload), mode };
  });
  const stored = await store(services, tx, transport, rows);
  if (stored.length > 0) tx.afterCommit(() => services.queue.wake(transportLane(transport)));
}

/** Folds repeats of a key into one row, which is all that one insert may touch. Returns the changed rows' priorities. */
async function store(
  services: Caller,
  tx: Transaction,
  transport: string,
  rows: NewRow[],
): Promise<number[]> {
  if (rows.length === 0) return [];
  const newest = new Map<string, NewMessage>();
  for (const row of rows) {
    const earlier = newest.get(row.key);
    if (earlier && row.mode === "once") continue;
    newest.set(row.key, { ...row, mode: earlier ? earlier.mode : row.mode, hash: hashOf(row.payload) });
  }
  return storeMessages(tx, transport, [...newest.values()], services.clock.now());
}

/** At most once a day for each subject. */
export async function tellAdmins(
  services: Services,
  tx: Transaction,
  subject: string,
  message: Message,
): Promise<void> {
  const today = services.clock.now().toISOString().slice(0, 10);
  const notices = services.project.settings.admins.map((to): Outgoing => {
    return { key: `undeliverable:${today}:${subject}:${to}`, to, message, priority: "alert", mode: "once" };
  });
  await enqueue(services, tx, notices);
}
