import type { Message } from "../../src/model/message.ts";
import type { Pipeline } from "../../src/model/pipeline.ts";
import type { Release } from "../../src/model/release.ts";
import { durationText, some } from "../../src/model/text/words.ts";
import { actions, context, message, sections } from "../layout.ts";
import { verbButton } from "../run-buttons.ts";
import { bold, code, join, md, type Mrkdwn } from "../text.ts";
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

/** For the admins. `same` is an earlier release with the folder's definitions, if one can be gone back to. */
export function folderPassedOverNotice(current: Release, same: Release | undefined): Message {
  const headline = md`⚠️ A process was started with a folder of ${bold(current.project)} whose definitions are not in effect`;
  const label = md`start with a new value of ${code("SIGNALBOX_RELEASE")}`;
  const explanation = current.files
    ? [
        md`Release ${current.id} was deployed, and a start does not replace it. To put the folder into effect, run ${code("signalbox deploy")} in it, or ${label}.`,
      ]
    : [
        md`They are ${same ? `those of release ${same.id}` : "those of an earlier release"}, and a restart never rolls back. That process still runs the folder's scripts, under the definitions of release ${current.id}.`,
        md`If you meant to go back, as after a ${code("git revert")}, ${same ? "use the button" : "send it SIGHUP"}, or ${label}. Otherwise give it the newer folder.`,
      ];
  return message(headline, [
    sections([headline, ...explanation]),
    context(sourceLine(current)),
    actions(same && rollbackButton(current.project, current.id, same.id, `Go back to release ${same.id}`)),
  ]);
}
