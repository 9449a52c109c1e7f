import type { Button } from "@slack/web-api";
import type { Message } from "../../src/model/message.ts";
import type { RecentDeploy, Release, ReleaseChanges } from "../../src/model/release.ts";
import type { RenameQuestion } from "../../src/model/renames.ts";
import { durationText, firstLine, plural, some } from "../../src/model/text/words.ts";
import type { RollbackPreview } from "../../src/operations/projects/releases.ts";
import { slash } from "../environment.ts";
import { actions, type Block, button, context, message, section, sections } from "../layout.ts";
import { carried } from "../run-buttons.ts";
import { actorMention, bold, code, dateTime, join, lines, md, type Mrkdwn } from "../text.ts";
import { questionBlocks } from "./questions.ts";

const NAMES_IN_LIST = 3;
const NAMES_IN_MESSAGE = 12;

/** It leads to a preview. `base` is the release that was in effect when the button was drawn. */
export function rollbackButton(
  project: string,
  base: number,
  to?: number,
  label = to ? "Go back to this" : "Roll back",
): Button {
  return button(label, "release.preview", { project, base, to });
}

function changeLines(changes: ReleaseChanges, most = NAMES_IN_MESSAGE): string[] {
  const { added, changed, removed, renamed = [] } = changes;
  const renames = renamed.map(({ from, to }) => `${from} → ${to}`);
  return Object.entries({ Removed: removed, Renamed: renames, Added: added, Changed: changed })
    .filter(([, names]) => names.length > 0)
    .map(([kind, names]) => `${kind}: ${some(names, most)}`);
}

/** Such as "deployed by @kim". */
export function deedOf({ files, restores, deployedBy }: Omit<RecentDeploy, "current">): Mrkdwn {
  if (restores !== null) return md`rolled back to release ${restores} by ${actorMention(deployedBy)}`;
  return files === null ? md`updated from the servers' folder` : md`deployed by ${actorMention(deployedBy)}`;
}

export const quoted = (why: string | null): string | false => !!why && `“${firstLine(why, 200)}”`;

/** For an incident that opened at `openedAt`. */
export function recentDeployBlock(deploy: RecentDeploy, openedAt: Date, mayRollBack: boolean): Block {
  const { id, project, registeredAt, why, previous, current } = deploy;
  const before = durationText(Math.max(1000, +openedAt - +registeredAt));
  const line = md`🚀 ${bold(project)} was ${deedOf(deploy)} ${before} before this`;
  return section(
    join([line, `release ${id}${current ? "" : ", since replaced"}`, quoted(why)]),
    mayRollBack && current && previous !== null && rollbackButton(project, id),
  );
}

export interface ReleaseList {
  project: string | undefined;
  releases: (Release & { current: boolean })[];
  next: string | null;
  /** By project: the release in effect, where the reader may roll it back. */
  bases: ReadonlyMap<string, number>;
  questions: RenameQuestion[];
}

export function releaseList({ project, releases, next, bases, questions }: ReleaseList): Message {
  const headline = md`🚀 Releases${project && md` of ${bold(project)}`}, newest first`;
  const rows = releases.map((release) => {
    const { id, current, previous, versions } = release;
    const base = bases.get(release.project);
    const title = md`${bold(`${release.project} ${id}`)}${current && " (in effect)"}`;
    return section(
      lines([
        join([title, dateTime(release.registeredAt), deedOf(release)]),
        join([quoted(release.why), ...changeLines(release.changes, NAMES_IN_LIST)]),
      ]),
      base !== undefined &&
        (current
          ? previous !== null && rollbackButton(release.project, base)
          : versions !== null && rollbackButton(release.project, base, id)),
    );
  });
  return message(headline, [
    questions.map(questionBlocks),
    section(headline),
    rows,
    actions(next !== null && button("Older", "release.older", { project, cursor: next })),
  ]);
}

export function whichProject(releases: Release[]): Message {
  const headline = md`Which project? Name it, as in ${code(slash("pipelines", `rollback ${releases[0]!.project}`))}.`;
  return message(headline, [
    section(headline),
    releases.map((release) =>
      section(
        join([bold(release.project), dateTime(release.registeredAt), deedOf(release)]),
        release.previous !== null && rollbackButton(release.project, release.id),
      ),
    ),
  ]);
}

export function rollbackPreview(preview: RollbackPreview, why: string | undefined): Message {
  const { current, target, changes, dependants, pastSlots } = preview;
  const { project } = current;
  const headline = md`⏪ Roll ${bold(project)} back from release ${current.id} to ${target.id}?`;
  const about = (label: string, release: Release): Mrkdwn =>
    join([md`${bold(label)} ${deedOf(release)}`, dateTime(release.registeredAt), quoted(release.why)]);
  const effects = changeLines(changes);
  const slots = Object.values(pastSlots).reduce((sum, count) => sum + count, 0);
  const value = { project, base: current.id, to: target.id, why: carried(why) };
  return message(headline, [
    sections([headline, about(`Release ${current.id}`, current), about(`Release ${target.id}`, target)]),
    sections([
      effects.length > 0 ? bold("After the rollback") : "No definition changes.",
      ...effects,
      changes.rescheduled.length > 0 && `Runs at other times: ${some(changes.rescheduled, NAMES_IN_MESSAGE)}`,
      dependants.length > 0 &&
        `That affects ${some(dependants, NAMES_IN_MESSAGE)}, whose owners will be told.`,
      slots > 0 && `It starts ${plural(slots, "past slot")} of ${some(Object.keys(pastSlots))}.`,
      target.files === null &&
        "⚠️ Only the definitions go back. Scripts and code stay as they are in the servers' folder.",
    ]),
    context("Runs under way finish on the release that they began with. Nothing is rerun."),
    actions(
      button("Roll back", "release.rollback", value, { style: "danger" }),
      button("Cancel", "release.keep"),
    ),
  ]);
}

/** For a button that was drawn before the project changed again. */
export function overtakenMessage(current: Release): Message {
  const headline = md`Nothing was changed: ${bold(current.project)} has since been ${deedOf(current)}, and is at release ${current.id}.`;
  return message(headline, [
    section(headline),
    actions(button("Show its releases", "release.older", { project: current.project })),
  ]);
}

/** When a pipeline's slots or parents differ from one definition to the next. */
export interface ScheduleChange {
  pipeline: string;
  before: string | undefined;
  after: string;
}

export function scheduleLines(changes: ScheduleChange[]): (Mrkdwn | string | false)[] {
  const left = changes.length - NAMES_IN_MESSAGE;
  return [
    ...changes
      .slice(0, NAMES_IN_MESSAGE)
      // On lines of their own, so that the two can be compared and neither breaks on a phone.
      .flatMap(({ pipeline, before, after }) => [
        md`🕒 ${bold(pipeline)}`,
        !!before && md`Was: ${code(before)}`,
        md`Now: ${code(after)}`,
      ]),
    left > 0 && `and ${plural(left, "more schedule")}`,
  ];
}

export function releaseMessage(release: Release, schedules: ScheduleChange[] = []): Message {
  const { id, project, restores, previous, changes, why } = release;
  const headline = md`${restores === null ? "🚀" : "⏪"} ${bold(project)} was ${deedOf(release)}`;
  const effects = changeLines(changes);
  return message(headline, [
    sections([headline, quoted(why), ...effects, ...scheduleLines(schedules)]),
    context(join([`Release ${id}`, effects.length === 0 && "No definition changed"])),
    actions(restores === null && previous !== null && rollbackButton(project, id)),
  ]);
}
