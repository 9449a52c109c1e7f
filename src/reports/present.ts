import { addDays } from "../model/calendar/dates.ts";
import { dateIn, startOfDate } from "../model/calendar/zones.ts";
import type { Catalog } from "../model/catalog.ts";
import type { Reader } from "../model/incident.ts";
import { type Pause, pauseTouches } from "../model/pause.ts";
import type { Sql } from "../platform/storage/database.ts";
import { halfHourOf, total } from "./counts.ts";
import { deadlinesAhead, type DeadlinesAhead } from "../alerts/tables/deadlines/reported.ts";
import { expectationsIn } from "./expected.ts";
import { loadOpenIncidents, type OpenIncidents } from "./incidents.ts";
import { covers, type ReportScope } from "../model/report-scope.ts";
import { type StaleWork, staleWorkIn } from "./stale.ts";
import { openIncidentsIn } from "../alerts/tables/incidents/reported.ts";

/** How things stand now, and what the rest of the day holds. */
export interface Present {
  open: OpenIncidents;
  stale: StaleWork[];
  pauses: Pause[];
  /** Slots left before midnight. */
  toCome: number;
  ahead: DeadlinesAhead;
}

const MOST_INCIDENTS = 4;

function touchesScope(catalog: Catalog, scope: ReportScope, pause: Pause): boolean {
  if (scope.pipelines === null) return true;
  return [...catalog.pipelines.values()].some(({ name: pipeline, partitions: set }) => {
    const keys = pause.kind === "partition" ? [pause.target] : [...scope.keys];
    const partitions = set ? keys.filter((key) => catalog.partition(set, key)) : [];
    return ["", ...partitions].some(
      (partition) =>
        covers(scope, pipeline, partition) && pauseTouches(catalog, pause, { pipeline, partition }),
    );
  });
}

export async function presentOf(
  sql: Sql,
  catalog: Catalog,
  scope: ReportScope,
  zone: string,
  now: Date,
  reader?: Reader,
): Promise<Present> {
  const theirs = reader?.needed.filter((id) => reader.incidents.get(id)?.interest !== "affected") ?? [];
  const [open, ahead] = await Promise.all([
    openIncidentsIn(sql, scope).then((all) =>
      loadOpenIncidents(sql, catalog, [...new Set([...theirs, ...all.map(({ id }) => id)])], MOST_INCIDENTS),
    ),
    deadlinesAhead(sql, scope, now),
  ]);
  const midnight = startOfDate(addDays(dateIn(now, zone), 1), zone);
  const restOfDay = { from: halfHourOf(now), until: midnight };
  const toCome = total([...expectationsIn(catalog, scope, restOfDay, now)], "ahead");
  const isOpenToday = ({ startsAt, endsAt }: Pause): boolean =>
    startsAt < midnight && (!endsAt || endsAt > now);
  const pauses = catalog.pauses.filter((pause) => isOpenToday(pause) && touchesScope(catalog, scope, pause));
  return { open, stale: await staleWorkIn(sql, catalog, scope), pauses, toCome, ahead };
}
