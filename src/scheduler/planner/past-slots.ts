import { slotsBetween } from "../../model/calendar/timetable.ts";
import type { Catalog } from "../../model/catalog.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { type LikelyRename, lookalikes, newNames, withParentsRenamed } from "../../model/renames.ts";
import { changesOf, timetableKeysOf } from "./changes.ts";
import { withTimetablesRenamed } from "./rename.ts";
import { editOf } from "./timetable-edit.ts";

/** Counting stops here, so that a `start` in 1970 costs little. */
const MOST_PAST_SLOTS_COUNTED = 10_000;

function countPastSlots(catalog: Catalog, pipelines: Pipeline[], now: Date): Record<string, number> {
  const proposed = new Map(pipelines.map((pipeline) => [pipeline.name, pipeline]));
  const world = { ...catalog, pipelines: new Map([...catalog.pipelines, ...proposed]) };
  const counts: Record<string, number> = {};
  for (const pipeline of pipelines) {
    const { name, version, catchup } = pipeline;
    if (catchup === "none" || catalog.pipelines.get(name)?.version === version) continue;
    let count = 0;
    for (const key of timetableKeysOf(world, pipeline)) {
      const edit = editOf(world, key, now);
      if (!edit) continue;
      // The slots since its old start have had their runs.
      const oldStart = catalog.timetableOf(name, key.partition)?.start ?? now;
      for (const _slot of slotsBetween(edit, edit.from, oldStart < now ? oldStart : now))
        if (count === MOST_PAST_SLOTS_COUNTED || (++count && catchup === "latest")) break;
    }
    if (count > 0) counts[name] = count;
  }
  return counts;
}

export interface PastSlots {
  /** By pipeline: how many slots that have passed would be run. */
  pastSlots: Record<string, number>;
  /** Their past slots are not in `pastSlots`: those wait for an owner's answer. */
  likelyRenames: LikelyRename[];
}

/** What would become of the slots that have passed, if these definitions were registered now. */
export function pastSlotsOf(catalog: Catalog, project: string, pipelines: Pipeline[], now: Date): PastSlots {
  const { added, removed, renamed = [] } = changesOf(catalog, project, pipelines);
  const namesNow = newNames(renamed);
  const others = [...catalog.pipelines].map(
    ([name, one]) => [name, withParentsRenamed(one, namesNow)] as const,
  );
  const world = { ...withTimetablesRenamed(catalog, renamed), pipelines: new Map(others) };
  const pastSlots = countPastSlots(world, pipelines, now);
  const likelyRenames = lookalikes(
    pipelines.filter(({ name }) => Object.hasOwn(pastSlots, name) && added.includes(name)),
    removed.map((name) => catalog.pipelines.get(name)!),
  ).map((rename) => ({ ...rename, pastSlots: pastSlots[rename.to]! }));
  for (const { to } of likelyRenames) delete pastSlots[to];
  return { pastSlots, likelyRenames };
}
