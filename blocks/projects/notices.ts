import type { Message } from "../../src/model/message.ts";
import type { Pipeline } from "../../src/model/pipeline.ts";
import type { Release } from "../../src/model/release.ts";
import { durationText, some } from "../../src/model/text/words.ts";
import { actions, context, message, sections } from "../layout.ts";
import { verbButton } from "../run-buttons.ts";
import { bold, join, md, type Mrkdwn } from "../text.ts";
import { deedOf, quoted, rollbackButton, type ScheduleChange, scheduleLines } from "./releases.ts";

const MOST_NAMES = 12;

function sourceLine(release: Release): Mrkdwn {
  return join([md`${release.project} was ${deedOf(release)}`, `release ${release.id}`, quoted(release.why)]);
}

function withDeadline({ name, sla }: Pipeline): string {
  if (!sla) return name;
  return `${name} (due ${"at" in sla ? `at ${sla.at}` : `within ${durationText(sla.within)}`})`;
}

/** For whoever owns `own`, which lie below the pipelines that now run at other times. */
export function scheduleNotice(release: Release, changes: ScheduleChange[], own: Pipeline[]): Message {
  const names = changes.map(({ pipeline }) => pipeline);
  const headline = md`Your pipelines depend on ${bold(some(names, 3))}, whose ${names.length > 1 ? "schedules have" : "schedule has"} changed`;
  return message(headline, [
    sections([headline, ...scheduleLines(changes), `It affects ${some(own.map(withDeadline), MOST_NAMES)}.`]),
    context(sourceLine(release)),
    actions(verbButton("Lineage", `lineage ${own[0]!.name}`)),
  ]);
}

export function removalNotice(release: Release, names: string[]): Message {
  const [was, its] = names.length > 1 ? ["were", "Their"] : ["was", "Its"];
  const headline = md`🗑️ ${bold(some(names, MOST_NAMES))}, which you own, ${was} removed`;
  return message(headline, [
    sections([
      headline,
      `${its} history stays. Runs that were waiting are skipped, and wait again if their pipeline returns.`,
    ]),
    context(sourceLine(release)),
    actions(release.previous !== null && rollbackButton(release.project, release.id)),
  ]);
}
