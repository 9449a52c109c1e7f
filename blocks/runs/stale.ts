import type { Button } from "@slack/web-api";
import { day } from "../../src/model/calendar/labels.ts";
import type { StaleWork } from "../../src/reports/stale.ts";
import {
  actions,
  type Block,
  button,
  context,
  headlined,
  LONGEST_BUTTON_VALUE,
  message,
  section,
  sections,
} from "../layout.ts";
import type { Message } from "../../src/model/message.ts";
import { actorMention, bold, join, md, type Mrkdwn } from "../text.ts";
import { verbButton } from "../run-buttons.ts";
import { andMore, firstFew, plural, some } from "../../src/model/text/words.ts";
import { pipelinesOf } from "../../src/model/run.ts";

const MOST_LISTED = 15;

/** It names pipelines rather than runs, so that a click takes whatever is stale by then. */
function rerunStaleButton(work: StaleWork[], label = "Rerun stale"): Button {
  const pipelines = pipelinesOf(work);
  const partitions = [...new Set(work.flatMap((each) => each.partitions))];
  const value = [{ pipelines, partitions }, { pipelines }].find(
    (each) => JSON.stringify(each).length <= LONGEST_BUTTON_VALUE,
  );
  return value ? button(label, "stale.rerun", value) : verbButton("List stale runs", "stale");
}

function countOf(work: StaleWork[]): string {
  const total = work.reduce((sum, { runs }) => sum + runs, 0);
  return plural(total, "run is", "runs are");
}

function workLine({ pipeline, runs, from, to, partitions }: StaleWork): Mrkdwn {
  return join([
    bold(pipeline),
    from === to ? day(from) : `${day(from)} to ${day(to)}`,
    some(partitions, 3),
    runs > 1 && plural(runs, "run"),
  ]);
}

/** One row for App Home, the board and the digest. Its button takes the pipelines that the reader may change. */
export function staleRow(work: StaleWork[], mayChange: (pipeline: string) => boolean): Block | false {
  const own = work.filter(({ pipeline }) => mayChange(pipeline));
  const label = own.length < work.length ? "Rerun yours" : undefined;
  const names = some(pipelinesOf(work), 3);
  return (
    work.length > 0 &&
    section(
      md`♻️ ${bold(`${countOf(work)} stale`)} in ${names}`,
      own.length > 0 ? rerunStaleButton(own, label) : verbButton("List stale runs", "stale"),
    )
  );
}

export function staleList(work: StaleWork[], mayChange: (pipeline: string) => boolean): Message {
  if (work.length === 0) return message("✅ Nothing is stale.");
  const headline = md`♻️ ${bold(`${countOf(work)} stale`)}: what they read has changed since.`;
  const own = work.filter(({ pipeline }) => mayChange(pipeline));
  return headlined(headline, [
    work
      .slice(0, MOST_LISTED)
      .map((each) => section(workLine(each), own.includes(each) && rerunStaleButton([each], "Rerun"))),
    context(andMore(work.length - MOST_LISTED, "pipeline")),
    own.length > 0 && context("You see a preview first. To keep a run as it is, mark it succeeded."),
    actions(own.length > 1 && rerunStaleButton(own, own.length < work.length ? "Rerun yours" : "Rerun all")),
  ]);
}

/** A run above that has run again since it was read. */
export interface StaleCause {
  pipeline: string;
  startedBy: string | null;
}

export function staleNotice(work: StaleWork[], causes: StaleCause[]): Message {
  const headline = md`♻️ ${countOf(work).replace(/runs?/, "$& of yours")} stale: ${some(pipelinesOf(work), 3)}`;
  const reruns = causes
    .slice(0, 3)
    .map(({ pipeline, startedBy }) => md`${actorMention(startedBy)} reran ${bold(pipeline)}`);
  return message(headline, [
    sections([
      md`♻️ ${bold("Your work is stale.")} ${reruns.length > 0 ? join(reruns, ", ") : "What it read changed"} after these ran:`,
      ...firstFew(work, MOST_LISTED, (each) => md`• ${workLine(each)}`, "pipeline"),
    ]),
    context("They stay stale until someone reruns them, or marks them succeeded."),
    actions(rerunStaleButton(work)),
  ]);
}
