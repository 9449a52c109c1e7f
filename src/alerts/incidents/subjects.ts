import { render } from "../../definitions/templates/templates.ts";
import { upgradeTo } from "../../model/new-run.ts";
import { scopeOf } from "../../model/run-scope.ts";
import type { Catalog } from "../../model/catalog.ts";
import type { Incident, IncidentSubjects, IncidentSummary } from "../../model/incident.ts";
import { stringifyJson } from "../../model/json.ts";
import type { Run } from "../../model/run.ts";
import { wellFormed } from "../../model/text/well-formed.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { adHocCauses } from "../tables/incidents/ad-hoc.ts";
import { incidentSummaries, type IncidentFilter } from "../tables/incidents/lists.ts";

/** By the newest definition. Undefined without a `subject`, or if the run lacks what that reads. */
export function subjectOf(catalog: Catalog, run: Run): string | undefined {
  const pipeline = catalog.pipelines.get(run.pipeline);
  if (!pipeline?.subject) return undefined;
  try {
    const { params } = upgradeTo(pipeline, run);
    const subject = render(pipeline.subject, scopeOf(catalog, pipeline, { ...run, params }));
    return wellFormed(typeof subject === "string" ? subject : stringifyJson(subject));
  } catch {
    return undefined;
  }
}

/** Adds what each incident's ad hoc runs were about, which their date alone does not tell apart. */
export async function withSubjects<Found extends Pick<Incident, "id" | "pipeline">>(
  sql: Sql,
  catalog: Catalog,
  incidents: Found[],
): Promise<(Found & IncidentSubjects)[]> {
  const ids = incidents
    .filter(({ pipeline }) => catalog.pipelines.get(pipeline)?.subject)
    .map(({ id }) => id);
  const found = new Map(ids.map((id) => [id, { all: new Set<string>(), unrecovered: new Set<string>() }]));
  const causes = ids.length === 0 ? [] : await adHocCauses(sql, ids);
  for (const run of causes) {
    const subject = subjectOf(catalog, run)?.trim();
    if (!subject) continue;
    const name =
      run.partition && !subject.includes(run.partition) ? `${subject} (${run.partition})` : subject;
    const { all, unrecovered } = found.get(run.incidentId)!;
    all.add(name);
    if (!run.recovered) unrecovered.add(name);
  }
  return incidents.map((incident) => {
    const { all = [], unrecovered = [] } = found.get(incident.id) ?? {};
    const failed = causes.filter(
      ({ incidentId, recovered, state }) => incidentId === incident.id && !recovered && state === "failed",
    );
    return {
      ...incident,
      subjects: [...all].sort(),
      unrecoveredSubjects: [...unrecovered].sort(),
      failedOutright: failed.every(({ outright }) => outright) ? failed.map(({ id }) => id) : [],
    };
  });
}

export async function findIncidents(
  sql: Sql,
  catalog: Catalog,
  filter: IncidentFilter = {},
): Promise<IncidentSummary[]> {
  return withSubjects(sql, catalog, await incidentSummaries(sql, filter));
}
