// Posts each digest and report when it is owed. An edition is named by its local date, which a clock change cannot
// repeat or skip.
import { type Outgoing, enqueue } from "../platform/outbox/enqueue.ts";
import { reportCsv } from "./report-csv.ts";
import { type Report, reportOf, type ReportPeriod } from "./report.ts";
import { readerOf } from "../alerts/notify/reader.ts";
import { addDays, firstDateOf } from "../model/calendar/dates.ts";
import type { Actor } from "../model/permissions.ts";
import { DAY, earliest, later, HOUR } from "../model/clock.ts";
import { groupedBy } from "../model/group-by.ts";
import type { Topic } from "../model/subscription.ts";
import { recipientAt } from "../model/recipient.ts";
import type { Services } from "../services.ts";
import { directoryOf } from "../platform/slack/directory.ts";
import { halfHourOf } from "./counts.ts";
import { digestOf } from "./digest.ts";
import { EVERYTHING, scopeOfTopics } from "../model/report-scope.ts";
import { untallyChangedRuns } from "./tallies.ts";
import { advanceEdition, type SentEdition, sentEditions } from "./tables/editions.ts";
import { digestSubscriptions } from "../alerts/tables/subscriptions.ts";
import { dateIn, instantAt } from "../model/calendar/zones.ts";

type EditionKind = "digest" | ReportPeriod;

interface Edition {
  date: string;
  dueAt: Date;
}

/** Yesterday's digest may be this late. After that it is left to today's, which then covers both days. */
const LATEST_AFTER_MIDNIGHT = 3 * HOUR;

/** The newest edition whose time has come, and the one after it. */
export function editionsAround(
  kind: EditionKind,
  at: string,
  zone: string,
  now: Date,
): { latest: Edition; next: Edition } {
  const today = dateIn(now, zone);
  const edition = (steps: number): Edition => {
    const date = firstDateOf(kind === "digest" ? "day" : kind, today, steps);
    return { date, dueAt: instantAt(date, at, zone) };
  };
  // A time that the clocks skip late in the evening is moved into the next day.
  const steps = [0, -1, -2].find((step) => edition(step).dueAt <= now)!;
  return { latest: edition(steps), next: edition(steps + 1) };
}

export function isTooLate(kind: EditionKind, { date, dueAt }: Edition, zone: string, now: Date): boolean {
  return kind === "digest" && dateIn(now, zone) > date && +now - +dueAt > LATEST_AFTER_MIDNIGHT;
}

interface Subscriber {
  kind: EditionKind;
  recipient: string;
  zone: string;
  /** Null: everything. */
  topics: Topic[] | null;
  /** When they subscribed. Null for the central channel, which starts with the edition after we first see it. */
  since: Date | null;
}

const EDITIONS_IN_PASS = 10;
/** After a longer gap, a digest starts afresh rather than go back to the last one. */
const LONGEST_DIGEST = 7 * DAY;

async function subscribersOf({ db, project }: Services): Promise<Subscriber[]> {
  const { channels, digest } = project.settings;
  const central = (["digest", "week", "month"] as const).flatMap((kind) =>
    channels.digest
      ? [{ kind, recipient: channels.digest, zone: digest.timezone, topics: null, since: null }]
      : [],
  );
  const subscriptions = await digestSubscriptions(db, channels.digest ?? "");
  const personal = [...groupedBy(subscriptions, ({ recipient }) => recipient)].map(([recipient, topics]) => ({
    kind: "digest" as const,
    recipient,
    zone: topics.findLast(({ timezone }) => timezone)?.timezone ?? digest.timezone,
    topics,
    since: earliest(topics.map(({ since }) => since))!,
  }));
  return [...central, ...personal];
}

/** Undefined for a channel. A digest does not wait for Slack to say which groups its reader is in. */
async function personAt(services: Services, id: string): Promise<Actor | undefined> {
  if (recipientAt(id).kind !== "person") return undefined;
  return directoryOf(services)
    .actor(id)
    .catch((): Actor => ({ kind: "slack", id, groups: [], standing: "member" }));
}

async function compose(
  services: Services,
  subscriber: Subscriber,
  edition: Edition,
  from: Date,
  until: Date,
): Promise<Outgoing[]> {
  const { kind, recipient: to, zone, topics } = subscriber;
  const key = `${kind}:${edition.date}:${to}`;
  await untallyChangedRuns(services.db);
  const catalog = await services.engine.catalog();
  const scope = topics ? scopeOfTopics(catalog, topics) : EVERYTHING;
  if (kind !== "digest") {
    const date = addDays(edition.date, -1);
    const report = await reportOf(services, catalog, { scope, zone, period: kind, date });
    // An empty report is not posted, such as last month's on an installation's first day.
    return report.totals.runs + report.before.runs === 0 ? [] : reportPosts(services, key, to, report);
  }
  const reader = await readerOf(services, await personAt(services, to));
  const digest = await digestOf(services, catalog, { scope, zone, span: { from, until }, reader });
  return [
    { key, to, priority: "normal", mode: "once", message: services.render.digestMessage(digest, reader) },
  ];
}

/** The row and the messages commit together, so an edition is posted once however many replicas try. */
async function record(services: Services, sent: SentEdition, posts: Outgoing[]): Promise<void> {
  await services.db.transaction(async (tx) => {
    if (await advanceEdition(tx, sent)) await enqueue(services, tx, posts);
  });
}

/** Posts the digests and reports that are owed, and returns when the next will be. */
export async function publishEditions(services: Services, now: Date): Promise<Date | undefined> {
  const subscribers = await subscribersOf(services);
  if (subscribers.length === 0) return undefined;
  const rows = await sentEditions(services.db);
  const lastSent = new Map(rows.map((row) => [`${row.kind}:${row.recipient}`, row]));
  const nextTimes: Date[] = [];
  let published = 0;
  for (const subscriber of subscribers) {
    const { kind, recipient, zone, since } = subscriber;
    try {
      const { latest, next } = editionsAround(kind, services.project.settings.digest.at, zone, now);
      const last = lastSent.get(`${kind}:${recipient}`);
      const sent = { kind, recipient, period: latest.date };
      nextTimes.push(next.dueAt);
      if (!last && !since) await record(services, { ...sent, coveredUntil: null }, []);
      const isOwed = (last ? last.period < latest.date : since !== null) && (!since || since <= latest.dueAt);
      if (!isOwed || isTooLate(kind, latest, zone, now)) continue;
      if (published === EDITIONS_IN_PASS) return now;

      // Each digest begins where the last ended, so that no run is in two of them or in none.
      const until = halfHourOf(now);
      const previous = last?.coveredUntil;
      const from =
        previous && previous < until && +until - +previous <= LONGEST_DIGEST ? previous : later(until, -DAY);
      const posts = await compose(services, subscriber, latest, from, until);
      await record(services, { ...sent, coveredUntil: until }, posts);
      published++;
    } catch (err) {
      services.log.error(
        { err, kind, recipient },
        "A digest or report could not be made and will be tried again",
      );
    }
  }
  return earliest(nextTimes);
}

export function csvPost({ render }: Services, key: string, to: string, report: Report): Outgoing {
  const name = `signalbox-${report.period}-${report.totals.from}.csv`;
  const comment = `${render.reportTitle(report)}: one row for each pipeline.`;
  return { key: `${key}:csv`, to, priority: "normal", file: { name, comment, content: reportCsv(report) } };
}

/** A report, with its CSV in the thread. */
export function reportPosts(
  services: Services,
  key: string,
  to: string,
  report: Report,
  fallbackTo?: string,
): Outgoing[] {
  const message = services.render.reportMessage(report);
  const post: Outgoing = { key, to, fallbackTo, priority: "normal", mode: "once", message };
  if (report.pipelines.length === 0) return [post];
  return [post, { ...csvPost(services, key, to, report), threadOf: key, fallbackTo }];
}
