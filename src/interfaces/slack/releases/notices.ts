import { removalNotice, scheduleNotice } from "../../../../blocks/projects/notices.ts";
import { questionMessage } from "../../../../blocks/projects/questions.ts";
import { releaseMessage, type ScheduleChange } from "../../../../blocks/projects/releases.ts";
import { unlessMuted } from "../../../alerts/notify/mute.ts";
import { contactsOf } from "../../../alerts/notify/route.ts";
import { activeMutes } from "../../../alerts/tables/subscriptions.ts";
import { later } from "../../../model/clock.ts";
import { groupedBy } from "../../../model/group-by.ts";
import type { Pipeline } from "../../../model/pipeline.ts";
import { channelsOf, dependantsAffected, type Release } from "../../../model/release.ts";
import { newNames, type RenameQuestion } from "../../../model/renames.ts";
import { timingText } from "../../../model/schedules/in-words.ts";
import { withTeamAndIds } from "../../../model/slack-names.ts";
import type { Outgoing } from "../../../platform/outbox/enqueue.ts";
import type { Transaction } from "../../../platform/storage/database.ts";
import { pipelinesOfProject } from "../../../scheduler/index.ts";
import { findReleases } from "../../../scheduler/tables/releases.ts";
import { saveAsked } from "../../../scheduler/tables/rename-questions.ts";
import type { Services } from "../../../services.ts";
import { UNSENT_KEPT } from "../sender/sender.ts";

/** By the name that each has from `release` on, with its team's owners and channel. */
async function definitionsIn(
  { engine }: Services,
  tx: Transaction,
  versions: string[] | null | undefined,
  release: Release,
): Promise<Map<string, Pipeline>> {
  const { teams, slackIds } = await engine.catalog(tx);
  const namesNow = newNames(release.changes.renamed ?? []);
  return new Map(
    (await engine.definitions(versions ?? [], tx)).map((pipeline) => [
      namesNow.get(pipeline.name) ?? pipeline.name,
      withTeamAndIds(pipeline, teams.get(pipeline.team ?? ""), slackIds),
    ]),
  );
}

/** The teams' channels hear of the release, owners of their removed pipelines, and those below of new schedules. */
export async function releaseNotices(
  services: Services,
  tx: Transaction,
  release: Release,
): Promise<Outgoing[]> {
  const { id, project, changes, deployedBy } = release;
  const now = services.clock.now();
  if (later(release.registeredAt, UNSENT_KEPT) < now) return [];
  const catalog = await services.engine.catalog(tx);
  const [replaced] = await findReleases(tx, { project, cursor: String(id) }, 1);
  const before = await definitionsIn(services, tx, replaced?.versions, release);
  const after = await definitionsIn(services, tx, release.versions, release);
  const removed = changes.removed.flatMap((name) => before.get(name) ?? []);
  const schedules = changes.rescheduled.flatMap((pipeline): ScheduleChange[] => {
    const [old, next] = [before.get(pipeline), after.get(pipeline) ?? catalog.pipelines.get(pipeline)];
    return next ? [{ pipeline, before: old && timingText(old), after: timingText(next) }] : [];
  });

  // Servers restart for many reasons, so of their own folder only a pipeline that went or was renamed is news.
  const isStart = release.files === null && release.restores === null;
  const renamed = (changes.renamed ?? []).flatMap(({ to }) => after.get(to) ?? []);
  const concerned = [...removed, ...(isStart ? renamed : pipelinesOfProject(catalog, project))];
  const message = releaseMessage(release, schedules);
  const { settings } = services.project;
  const unowned = removed.filter(({ owners }) => owners.length === 0);
  const places = new Set([
    ...channelsOf(catalog, concerned),
    ...unowned.flatMap((one) => contactsOf(settings, one)),
  ]);
  const announcements = [...places].map((to): Outgoing => {
    return { key: `release:${to}:${id}`, to, message, priority: "normal", mode: "once", pings: [] };
  });

  const byOwner = <Item>(items: Item[], ownersOf: (item: Item) => string[]): [string, Item[]][] => {
    const pairs = items.flatMap((item) => ownersOf(item).map((owner) => ({ owner, item })));
    return [...groupedBy(pairs, ({ owner }) => owner)]
      .filter(([owner]) => `slack:${owner}` !== deployedBy)
      .map(([owner, own]) => [owner, own.map(({ item }) => item)]);
  };
  const removals = byOwner(removed, ({ owners }) => owners).map(([to, own]): Outgoing => {
    const notice = removalNotice(
      release,
      own.map(({ name }) => name),
    );
    return { key: `removal:${to}:${id}`, to, message: notice, priority: "normal", mode: "once" };
  });

  const mutes = await activeMutes(tx, now);
  const affected = [...dependantsAffected(catalog, changes)];
  const warnings = byOwner(affected, ([pipeline]) => contactsOf(settings, pipeline)).flatMap(([to, own]) => {
    if (places.has(to)) return [];
    const causes = schedules.filter(({ pipeline }) => own.some(([, above]) => above.includes(pipeline)));
    const pipelines = own.map(([pipeline]) => pipeline);
    const subjects = pipelines.map(({ name }) => ({ pipeline: name, partition: "" }));
    const notice = {
      key: `rescheduled:${to}:${id}`,
      to,
      message: scheduleNotice(release, causes, pipelines),
    };
    return unlessMuted(catalog, mutes, subjects, [deployedBy], notice);
  });
  return [...announcements, ...removals, ...warnings];
}

/** An answer edits the messages that asked. */
export async function questionNotices(
  services: Services,
  tx: Transaction,
  questions: RenameQuestion[],
): Promise<Outgoing[]> {
  const catalog = await services.engine.catalog(tx);
  const outgoing: Outgoing[] = [];
  for (const question of questions) {
    const pipeline = catalog.pipelines.get(question.pipeline);
    const asked = question.answer
      ? question.asked
      : [
          ...new Set([
            ...contactsOf(services.project.settings, pipeline),
            ...channelsOf(catalog, pipeline ? [pipeline] : []),
          ]),
        ];
    if (!question.answer) await saveAsked(tx, question.id, asked);
    const notice = {
      message: questionMessage(question),
      priority: "normal",
      pings: [],
    } satisfies Partial<Outgoing>;
    for (const to of asked) outgoing.push({ ...notice, key: `rename:${to}:${question.id}`, to });
  }
  return outgoing;
}
