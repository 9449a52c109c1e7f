import { render } from "../../definitions/templates/templates.ts";
import { groupedBy } from "../../model/group-by.ts";
import { upgradeTo } from "../../model/runs/new-run.ts";
import { scopeOf } from "../../model/runs/scope.ts";
import type { Catalog } from "../../model/catalog.ts";
import type { Incident, IncidentSubjects, IncidentSummary } from "../../model/incident.ts";
import { stringifyJson } from "../../model/json.ts";
import { idsOf, type Run } from "../../model/run.ts";
import { wellFormed } from "../../model/text/words.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { incidentSummaries, type IncidentFilter } from "../tables/incidents/lists.ts";
import { adHocCauses } from "../tables/incidents/members.ts";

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

function nameOf(catalog: Catalog, run: Run): string | undefined {
  const subject = subjectOf(catalog, run)?.trim();
  return subject && !subject.includes(run.partition) ? `${subject} (${run.partition})` : subject;
}

/** Adds what each incident's ad hoc runs were about, which their date alone does not tell apart. */
export async function withSubjects<Found extends Pick<Incident, "id" | "pipeline">>(
  sql: Sql,
  catalog: Catalog,
  incidents: Found[],
): Promise<(Found & IncidentSubjects)[]> {
  const named = incidents.filter(({ pipeline }) => catalog.pipelines.get(pipeline)?.subject);
  const causes = named.length > 0 ? await adHocCauses(sql, idsOf(named)) : [];
  const byIncident = groupedBy(causes, ({ incidentId }) => incidentId);
  return incidents.map((incident) => {
    const runs = (byIncident.get(incident.id) ?? []).map((run) => ({ ...run, name: nameOf(catalog, run) }));
    const unrecovered = runs.filter(({ recovered }) => !recovered);
    const failed = unrecovered.filter(({ state }) => state === "failed");
    const namesOf = (some: typeof runs): string[] =>
      [...new Set(some.flatMap(({ name }) => name || []))].sort();
    return {
      ...incident,
      subjects: namesOf(runs),
      unrecoveredSubjects: namesOf(unrecovered),
      failedOutright: failed.every(({ outright }) => outright) ? idsOf(failed) : [],
    };
  });
}

export async function findIncidents(
  sql: Sql,
  catalog: Catalog,
  filter: IncidentFilter,
): Promise<IncidentSummary[]> {
  return withSubjects(sql, catalog, await incidentSummaries(sql, filter));
}
