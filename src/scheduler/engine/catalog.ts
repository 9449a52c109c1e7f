import type { Catalog } from "../../model/catalog.ts";
import { DAY, later } from "../../model/clock.ts";
import { groupedBy, mapValues } from "../../model/group-by.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { Timetable } from "../../model/slot.ts";
import type { Sql } from "../../platform/storage/database.ts";
import {
  loadCatalogRow,
  currentVersions,
  deployedPipelines,
  loadDefinitions,
  loadPartitions,
  loadPastNames,
  loadTeams,
  pausesEndingAfter,
} from "../tables/catalog.ts";
import { loadTimetables } from "../tables/timetables.ts";
import { teamWithIds, withTeamAndIds } from "../../model/slack-names.ts";
import { loadSlackIds } from "../tables/slack-names.ts";
import { withParentsRenamed } from "../../model/renames.ts";
import { loadHolds } from "../tables/holds.ts";

// Ended pauses are kept this long, to tell which slots and deadlines passed under them.
const PAUSE_MEMORY = 62 * DAY;

/** This process's copy of the catalog and of the definitions, which never change once stored. */
export class CatalogCache {
  readonly definitions = new Map<string, Pipeline>();
  onLoad: ((catalog: Catalog) => void) | undefined;
  #catalog: Catalog | undefined;
  #tidied: Catalog | undefined;

  async loadDefinitions(sql: Sql, versions: string[]): Promise<Pipeline[]> {
    const cached = versions.map((version) => this.definitions.get(version));
    const missing = [...new Set(versions.filter((_, index) => !cached[index]))];
    for (const { definition } of missing.length > 0 ? await loadDefinitions(sql, missing) : [])
      this.definitions.set(definition.version, definition);
    return versions.map((version, index) => cached[index] ?? this.definitions.get(version)!);
  }

  /** Drops replaced definitions, once for each new catalog. Call it between batches, whose rules rely on theirs staying. */
  forgetReplaced(): void {
    if (this.#catalog === this.#tidied) return;
    this.#tidied = this.#catalog;
    for (const [version, { name }] of this.definitions)
      if (this.#catalog?.pipelines.get(name)?.version !== version) this.definitions.delete(version);
  }

  async at(sql: Sql, revision: number, now: Date): Promise<Catalog> {
    if (this.#catalog?.revision === revision) return this.#catalog;
    const catalog = (this.#catalog = await this.#load(sql, now));
    this.onLoad?.(catalog);
    return catalog;
  }

  get last(): Catalog | undefined {
    return this.#catalog;
  }

  async #load(sql: Sql, now: Date): Promise<Catalog> {
    // The revision is read first: a change that lands meanwhile then only costs another load.
    const [head] = await loadCatalogRow(sql);
    const slackIds = await loadSlackIds(sql);
    const teams = new Map(
      Object.entries(mapValues(await loadTeams(sql), (team) => teamWithIds(team, slackIds))),
    );
    const past = await loadPastNames(sql);
    const pastNames = new Map(past.map(({ name, renamedTo }) => [name, renamedTo]));
    const formerNames = groupedBy(past, ({ renamedTo }) => renamedTo);
    const pipelines = (await this.loadDefinitions(sql, await currentVersions(sql))).map((stored) => {
      const former = formerNames.get(stored.name)?.map(({ name }) => name);
      const pipeline = former
        ? { ...stored, formerly: [...new Set([...(stored.formerly ?? []), ...former])] }
        : stored;
      return withTeamAndIds(withParentsRenamed(pipeline, pastNames), teams.get(stored.team ?? ""), slackIds);
    });
    const deployed = await deployedPipelines(sql);
    const partitions = await loadPartitions(sql);
    const timetables = await loadTimetables(sql);
    const pauses = await pausesEndingAfter(sql, later(now, -PAUSE_MEMORY));
    const sets = groupedBy(partitions, (partition) => partition.set);
    const byKey = new Map(partitions.map((partition) => [`${partition.set}/${partition.key}`, partition]));
    const dependants = new Map<string, Pipeline[]>();
    for (const child of pipelines) {
      for (const name of new Set(child.after.map((parent) => parent.pipeline))) {
        if (!dependants.get(name)?.push(child)) dependants.set(name, [child]);
      }
    }
    const tables = new Map<string, Timetable>(
      timetables.map((row) => [
        `${row.pipeline}/${row.partition}`,
        { start: row.start, eras: JSON.parse(row.eras) },
      ]),
    );
    return {
      ...head!,
      pauses,
      holds: await loadHolds(sql),
      teams,
      slackIds,
      pastNames,
      releases: new Map(deployed.map(({ name, release }) => [name, release])),
      pipelines: new Map(pipelines.map((pipeline) => [pipeline.name, pipeline])),
      partitionsOf: (set) => sets.get(set) ?? [],
      partition: (set, key) => byKey.get(`${set}/${key}`),
      timetableOf: (pipeline, partition) => tables.get(`${pipeline}/${partition}`),
      dependantsOf: (pipeline) => dependants.get(pipeline) ?? [],
    };
  }
}
