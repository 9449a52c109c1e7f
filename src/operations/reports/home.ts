import { readerOf } from "../../alerts/notify/reader.ts";
import { activeMutes, subscriptionsOf } from "../../alerts/tables/subscriptions.ts";
import { type Actor, isListed } from "../../model/permissions.ts";
import type { Reader } from "../../model/incident.ts";
import type { Run } from "../../model/run.ts";
import type { Mute, Subscription } from "../../model/subscription.ts";
import { type Board, boardOf } from "../../reports/board.ts";
import { type UpcomingDeadline, deadlinesAhead } from "../../alerts/tables/deadlines/reported.ts";
import { loadOpenIncidents, type OpenIncidents } from "../../reports/incidents.ts";
import { EVERYTHING } from "../../model/report-scope.ts";
import { type StaleWork, staleWorkIn } from "../../reports/stale.ts";
import type { Services } from "../../services.ts";
import { listApprovals, type PendingApproval } from "../runs/approvals.ts";
import { beginReading, type Filter } from "./filter.ts";
import { longestRunning } from "../../scheduler/tables/runs/reported.ts";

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
