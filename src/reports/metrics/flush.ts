import { claimChanges } from "../../scheduler/tables/changes.ts";
import { HOUR, later, MINUTE, SECOND } from "../../model/clock.ts";
import type { Services } from "../../services.ts";
import type { Sql } from "../../platform/storage/database.ts";
import type { DatadogEvent } from "./client.ts";
import { epochSeconds, FLUSH_SECONDS, type Sample } from "./metric.ts";
import { claimNotes, type MetricNote } from "./notes.ts";
import { Samples } from "./samples.ts";

/** Datadog drops points older than an hour, and events older than 18. */
export const OLDEST_POINT = 55 * MINUTE;
const OLDEST_EVENT = 17 * HOUR;
const CLAIMS_IN_FLUSH = 200;

/** True for the one replica that finds the last turn long enough ago. */
export async function takeTurn(
  sql: Sql,
  turn: "counted_at" | "gauged_at",
  now: Date,
  gap: number,
): Promise<boolean> {
  // A turn far ahead was taken by a machine whose clock was wrong.
  const taken = await sql.query(
    `update metric_turns set ${turn} = $1 where ${turn} <= $2 or ${turn} > $3 returning 1`,
    [now, later(now, -gap), later(now, 10 * MINUTE)],
  );
  return taken.length > 0;
}

/** Datadog would notify whoever an @ in an error message seems to name. */
function inert(text: string): string {
  return text.replaceAll("@", "@\u200b");
}

function eventOf(note: Extract<MetricNote, { kind: "incident" }>, at: Date, tags: string[]): DatadogEvent {
  return {
    title: inert(note.title).slice(0, 100),
    text: inert(note.text || note.title).slice(0, 4000),
    alertType: note.state === "opened" ? "error" : "success",
    aggregationKey: `signalbox-incident-${note.id}`,
    dateHappened: epochSeconds(at),
    tags: [...tags, "source:signalbox"],
  };
}

async function store(tx: Sql, kind: "samples" | "event", at: Date, body: unknown): Promise<void> {
  await tx.query("insert into datadog_unsent (kind, at, body) values ($1, $2, $3)", [
    kind,
    at,
    JSON.stringify(body),
  ]);
}

/**
 * Turns the changes since the last flush into one stored batch. No two batches share a second and a batch keeps its
 * second however often it is sent, so counts add up under Datadog's last-write-wins. True if it stored anything.
 */
export async function flush({ db, engine }: Services, now: Date): Promise<boolean> {
  const samples = new Samples((await engine.catalog()).pipelines);
  return db.transaction(async (tx) => {
    if (!(await takeTurn(tx, "counted_at", now, FLUSH_SECONDS * SECOND))) return false;
    for (let claims = 0, more = true; more && claims < CLAIMS_IN_FLUSH; claims++) {
      const claimed = await claimChanges(tx, "metrics");
      for (const change of claimed.changes) samples.add(change);
      more = claimed.more;
    }
    const notes = await claimNotes(tx);
    for (const { at, note } of notes) {
      if (note.kind === "sla") samples.count("sla.results", note.pipeline, { result: note.result });
      else await store(tx, "event", at, eventOf(note, at, samples.tagsOf(note.pipeline)));
    }
    // What grew too old during an outage moves into this batch: late, but counted.
    const expired = await tx.query<{ body: Sample[] }>(
      `delete from datadog_unsent where id = any (array(
         select id from datadog_unsent where kind = 'samples' and at < $1 and held_until < now() order by id limit 10
       )) returning body`,
      [later(now, -OLDEST_POINT)],
    );
    for (const sample of expired.flatMap(({ body }) => body)) samples.merge(sample);
    await tx.query("delete from datadog_unsent where kind = 'event' and at < $1", [
      later(now, -OLDEST_EVENT),
    ]);
    if (samples.all.length > 0) await store(tx, "samples", now, samples.all);
    return samples.all.length + notes.length > 0;
  });
}
