import type { Pipeline } from "../../src/model/pipeline.ts";
import type { Run } from "../../src/model/run.ts";
import { actions, button, context, headlined, message, section, sections } from "../layout.ts";
import type { Message } from "../../src/model/message.ts";
import { actorMention, bold, md, type Mrkdwn } from "../text.ts";
import { showButton } from "../run-buttons.ts";
import { firstFew } from "../../src/model/text/words.ts";
import { byPipeline } from "./group-card.ts";
import { spanOf } from "./rerun-preview.ts";

export interface RerunNews {
  id: string;
  kind: string;
  requestedBy: string;
  /** In the order they run. */
  runs: Run[];
  pipelines: ReadonlyMap<string, Pipeline>;
}

const MOST_LISTED = 10;

function whatHappened({ kind, requestedBy, runs, pipelines }: RerunNews): Mrkdwn {
  const [name, first] = [...byPipeline(runs)][0]!;
  const verb = kind.startsWith("backfill") ? "is backfilling" : "is rerunning";
  return md`${actorMention(requestedBy)} ${verb} ${bold(name)} (${spanOf(first, pipelines)})`;
}

export function ownerNotice(news: RerunNews, owned: Run[]): Message {
  const below = [...byPipeline(owned)].filter(([name]) => name !== news.runs[0]!.pipeline);
  const headline = md`🔄 ${whatHappened(news)}${below.length > 0 ? ", and with it yours:" : ", which you own."}`;
  const line = ([name, runs]: [string, Run[]]): Mrkdwn =>
    md`• ${bold(name)} · ${spanOf(runs, news.pipelines)}`;
  return headlined(headline, [
    sections(firstFew(below, MOST_LISTED, line, "pipeline")),
    context("Nothing is needed from you. You will hear if a run of yours fails."),
    actions(showButton(owned[0]!)),
  ]);
}

export function askOwnerMessage(news: RerunNews, stale: Run[]): Message {
  const { pipeline } = stale[0]!;
  const question = md`❓ Should ${bold(pipeline)} (${spanOf(stale, news.pipelines)}) run again?`;
  return message(question, [
    section(
      md`${question}\n${whatHappened(news)}, which it reads. It asks to be consulted first, so it stays stale until you decide.`,
    ),
    actions(
      button("Rerun", "rerun.asked", { id: news.id, pipeline }, { style: "primary" }),
      button("Leave it stale", "rerun.declined", { id: news.id, pipeline }),
    ),
  ]);
}
