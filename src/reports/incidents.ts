import { findIncidents } from "../alerts/incidents/subjects.ts";
import type { Catalog } from "../model/catalog.ts";
import type { IncidentSummary } from "../model/incident.ts";
import type { Sql } from "../platform/storage/database.ts";
import type { EndedIncident } from "../alerts/tables/incidents/reported.ts";
import { usual } from "../alerts/forecast/history.ts";

/** The first few open incidents in full, and how many there are. */
export interface OpenIncidents {
  incidents: IncidentSummary[];
  total: number;
}

export async function loadOpenIncidents(
  sql: Sql,
  catalog: Catalog,
  ids: number[],
  most: number,
): Promise<OpenIncidents> {
  const found = await Promise.all(ids.slice(0, most).map((id) => findIncidents(sql, catalog, { id })));
  return { incidents: found.flat(), total: ids.length };
}

export interface Recovery {
  resolved: number;
  /** By a person, without a fix. They have no time to recover. */
  closed: number;
  /** The median, in milliseconds. */
  timeToRecover: number | null;
}

export function recoveryOf(incidents: EndedIncident[]): Recovery {
  const times = incidents.flatMap(({ openedAt, resolvedAt, resolvedBy }) =>
    resolvedAt && !resolvedBy ? +resolvedAt - +openedAt : [],
  );
  const closed = incidents.filter(({ resolvedBy }) => resolvedBy).length;
  const timeToRecover = times.length > 0 ? usual(times.sort((a, b) => a - b)) : null;
  return { resolved: times.length, closed, timeToRecover };
}
