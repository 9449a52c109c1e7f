import { type Actor, isListed } from "../../model/permissions.ts";
import { type Board, boardOf, type Grouping } from "../../reports/board.ts";
import type { Services } from "../../services.ts";
import { beginReading, type Filter } from "./filter.ts";
import { dateIn } from "../../model/calendar/zones.ts";
import { Refusal } from "../../model/errors.ts";
import type { Reader } from "../../model/incident.ts";
import { type Digest, digestOf, lastDay } from "../../reports/digest.ts";
import { parseDate } from "../../model/calendar/typed-dates.ts";
import { readerOf } from "../../alerts/notify/reader.ts";
import { activeMutes, subscriptionsOf } from "../../alerts/tables/subscriptions.ts";
import type { Run } from "../../model/run.ts";
import type { Mute, Subscription } from "../../model/subscription.ts";
import { type UpcomingDeadline, deadlinesAhead } from "../../alerts/tables/deadlines/reported.ts";
import { loadOpenIncidents, type OpenIncidents } from "../../reports/incidents.ts";
import { EVERYTHING } from "../../model/report-scope.ts";
import { type StaleWork, staleWorkIn } from "../../reports/stale.ts";
import { listApprovals, type PendingApproval } from "../runs/approvals.ts";
import { longestRunning } from "../../scheduler/tables/runs/reported.ts";

export interface DigestRequest extends Filter {
  /** As a person types it: the runs of that date. Default: the last 24 hours. */
  date?: string | undefined;
  /** Default: the digest's zone. */
  zone?: string | undefined;
  /** Unless it is filtered, the incidents that they have been notified of come first. */
  reader?: Reader | undefined;
}

/** The zone in which each date begins first. */
const FIRST_ZONE = "Pacific/Kiritimati";

export async function digest(services: Services, actor: Actor, request: DigestRequest = {}): Promise<Digest> {
  const { catalog, scope } = await beginReading(services, actor, request);
  const { zone = services.project.settings.digest.timezone } = request;
  const now = services.clock.now();
  const date = typedDate(request.date, now, zone);
  if (date && date > dateIn(now, FIRST_ZONE)) {
    throw new Refusal(
      "invalid",
      `${date} has not begun, so it has no digest. "today ${date}" shows what is planned.`,
    );
  }
  const reader = scope.label ? undefined : request.reader;
  return digestOf(services, catalog, { scope, zone, span: date ? { date } : lastDay(now), reader });
}

export interface TodayRequest extends Filter {
  /** As a person types it. Default: today, in each pipeline's own zone. */
  date?: string | undefined;
  by?: Grouping | undefined;
  /** Where "yesterday" is read. Default: the digest's zone. */
  zone?: string | undefined;
}

export async function today(services: Services, actor: Actor, request: TodayRequest = {}): Promise<Board> {
  const { catalog, scope } = await beginReading(services, actor, request);
  const { by, zone = services.project.settings.digest.timezone } = request;
  const date = typedDate(request.date, services.clock.now(), zone);
  return boardOf(services, catalog, { scope, zone, by, date });
}

/** The date someone typed. Undefined for none, and for the word "today". */
function typedDate(typed: string | undefined, now: Date, zone: string): string | undefined {
  if (!typed || /^today$/i.test(typed.trim())) return undefined;
  const date = parseDate(typed, dateIn(now, zone));
  if (!date)
    throw new Refusal("invalid", `"${typed}" is not a date. Try yesterday, mon, 5 Mar or 2027-03-05.`);
  return date;
}

export interface Home {
  madeAt: Date;
  reader: Reader;
  mine: OpenIncidents;
  /** Deadlines of pipelines that the person may rerun, which none of their open incidents stands for. */
  atRisk: UpcomingDeadline[];
  /** In the pipelines that the person may rerun. */
  stale: StaleWork[];
  approvals: PendingApproval[];
  /** Open incidents that are other people's. */
  otherIncidents: number;
  board: Board;
  /** Each pipeline's oldest run, with how many it has running. Longest first; the board's filter applies. */
  running: (Run & { alike: number })[];
  runningInAll: number;
  subscriptions: Subscription[];
  mutes: Mute[];
}

const MOST_INCIDENTS = 6;
const MOST_RUNNING = 6;

export async function home(
  services: Services,
  actor: Actor,
  request: Filter & { zone: string },
): Promise<Home> {
  const { db, clock } = services;
  const { catalog, scope } = await beginReading(services, actor, request);
  const now = clock.now();
  const subscriptions = await subscriptionsOf(db, [actor.id]);
  const reader = await readerOf(services, actor);
  const [mine, board, running, mutes, approvals, stale, ahead] = await Promise.all([
    loadOpenIncidents(db, catalog, reader.needed, MOST_INCIDENTS),
    boardOf(services, catalog, { scope, zone: request.zone }),
    longestRunning(db, scope, MOST_RUNNING),
    activeMutes(db, now),
    listApprovals(services, actor),
    staleWorkIn(db, catalog, EVERYTHING),
    deadlinesAhead(db, EVERYTHING, now),
  ]);
  const told = new Set(mine.incidents.flatMap(({ pipeline, heldPipelines }) => [pipeline, ...heldPipelines]));
  return {
    madeAt: now,
    reader,
    mine,
    atRisk: ahead.atRisk.filter(
      ({ pipeline, heldUpBy }) => reader.mayChange(pipeline) && !told.has(pipeline) && !told.has(heldUpBy!),
    ),
    stale: stale.filter(({ pipeline }) => reader.mayChange(pipeline)),
    approvals: approvals.filter(({ approval }) => isListed(actor, approval.approvers)),
    otherIncidents: reader.incidents.size - mine.total,
    board,
    running,
    runningInAll: running[0]?.total ?? 0,
    subscriptions,
    mutes: mutes.filter(({ recipient }) => recipient === actor.id),
  };
}
