import type { ModalView } from "@slack/web-api";
import type { Catalog } from "../../src/model/catalog.ts";
import { MOST_THREATS, type Pause, pausesOver } from "../../src/model/pause.ts";
import type { Run } from "../../src/model/run.ts";
import type { ResumeResult } from "../../src/scheduler/index.ts";
import { slash } from "../environment.ts";
import { input, modal, search, textBox } from "../forms.ts";
import { actions, type Blocks, context, headlined, section, sections } from "../layout.ts";
import type { Message } from "../../src/model/message.ts";
import { actorMention, bold, code, dateTime, md, mention, type Mrkdwn } from "../text.ts";
import { resumeButton, verbButton } from "../run-buttons.ts";
import { runName } from "../run-text.ts";
import { clip, firstFew, firstLine, plural, some } from "../../src/model/text/words.ts";
import { reasonInput } from "./run-forms.ts";
import { partitionWord } from "../../src/model/partition.ts";

const MOST_LISTED = 20;
const MOST_BESIDE = 5;

function nameOf({ kind, target, set }: Pause): Mrkdwn {
  const name = target.includes("*") ? code(target) : bold(target);
  return kind === "pipeline" ? name : md`${set ?? kind} ${name}`;
}

function windowOf({ startsAt, endsAt, reason }: Pause, now: Date): Mrkdwn {
  const from = startsAt > now && md`from ${dateTime(startsAt)} `;
  return md`${from}until ${endsAt ? dateTime(endsAt) : "someone resumes it"}${reason && `: ${firstLine(reason, 200)}`}`;
}

const threatLine = (run: Run): Mrkdwn =>
  md`• ${runName(run)}${run.deadline && md`, due ${dateTime(run.deadline, run.zone)}`}`;

export function pausedMessage(
  { pause, pipelines, threatened }: { pause: Pause; pipelines: string[]; threatened: Run[] },
  now: Date,
): Message {
  const headline = md`⏸️ ${actorMention(pause.pausedBy)} paused ${nameOf(pause)} ${windowOf(pause, now)}`;
  const covers =
    pipelines.length > 0 && pipelines.join() !== pause.target && `It covers ${some(pipelines, 8)}. `;
  return headlined(headline, [
    sections([
      threatened.length > 0 &&
        `⚠️ This threatens ${threatened.length >= MOST_THREATS ? "at least " : ""}${plural(threatened.length, "deadline")}:`,
      ...firstFew(threatened, 8, threatLine),
    ]),
    context(md`${covers}Tasks that are running will finish.`),
    actions(resumeButton(pause)),
  ]);
}

function pauseRow(pause: Pause, now: Date, mayResume = true, why?: string): ReturnType<typeof section> {
  return section(
    md`${nameOf(pause)}, by ${actorMention(pause.pausedBy)}, ${windowOf(pause, now)}`,
    mayResume && resumeButton(pause, why),
  );
}

/** Each button carries the reason that was typed, and together they must still fit a message. */
function pauseRows(pauses: Pause[], now: Date, mayResume: (pause: Pause) => boolean, why?: string): Blocks {
  const listed = pauses.slice(0, MOST_LISTED);
  return listed.map((pause) =>
    pauseRow(pause, now, mayResume(pause), why && clip(why, Math.floor(2000 / listed.length))),
  );
}

/** The pauses that stand in the way of what a message is about. */
export function pauseNotes(lead: string, pauses: Pause[], now: Date): Blocks {
  const line = (pause: Pause): Mrkdwn => md`• ${nameOf(pause)} is paused ${windowOf(pause, now)}`;
  return pauses.length > 0 ? sections([`⏸️ ${lead}:`, ...firstFew(pauses, MOST_BESIDE, line, "pause")]) : [];
}

/** For a card: the pauses over those of its runs that have not finished. One that ends before a run's slot is not in its way. */
export function pausesInTheWay(catalog: Catalog, runs: Run[], now: Date): Blocks {
  const open = runs.filter((run) => !run.finishedAt);
  const pauses = pausesOver(catalog, open, now).filter(({ endsAt }) =>
    open.some(({ slot }) => !endsAt || !slot || slot < endsAt),
  );
  return pauseNotes("No further task starts under a pause", pauses, now);
}

export function resumedMessage(
  userId: string,
  { pauses, remaining, missed }: ResumeResult,
  now: Date,
  why?: string,
): Message {
  const [pause] = pauses as [Pause];
  const holding = remaining.filter(({ startsAt }) => startsAt <= now);
  const toCome = remaining.filter(({ startsAt }) => startsAt > now);
  const did =
    pause.startsAt > now ? "called off a pause of" : holding.length > 0 ? "ended a pause of" : "resumed";
  const catchUp =
    missed > 0 &&
    ` ${plural(missed, "slot")} passed meanwhile; each pipeline's catchup setting decides which run now.`;
  const headline = md`${did === "resumed" && "▶️ "}${mention(userId)} ${did} ${nameOf(pause)}${why && `: ${firstLine(why).replace(/\.$/, "")}`}.${catchUp}`;
  return headlined(headline, [
    holding.length > 0 && section("⏸️ Still paused:"),
    holding.slice(0, MOST_BESIDE).map((one) => pauseRow(one, now)),
    pauseNotes("Still to come", toCome, now),
    holding.length > MOST_BESIDE && actions(verbButton(`All ${holding.length} pauses`, "resume")),
  ]);
}

export function whichPauseMessage(pauses: Pause[], now: Date, why?: string): Message {
  const headline = md`Which pause of ${nameOf(pauses[0]!)} should end? Nothing was changed.`;
  return headlined(headline, [pauseRows(pauses, now, () => true, why)]);
}

export function pausesMessage(
  pauses: Pause[],
  now: Date,
  mayResume: (pause: Pause) => boolean,
  why?: string,
): Message {
  const headline = pauses.length > 0 ? `⏸️ ${plural(pauses.length, "pause")}` : "Nothing is paused.";
  return headlined(headline, [
    pauseRows(pauses, now, mayResume, why),
    pauses.length > MOST_LISTED &&
      context(md`Resume the others by name: ${code(slash("pipelines", "resume <name>"))}.`),
    actions(verbButton("Pause something…", "pause")),
  ]);
}

export function pauseForm(timezone: string, why?: string): ModalView {
  const hint = `Such as 18:00, tomorrow 6am, mon or 2h. Times are in ${timezone}.`;
  return modal({
    title: "Pause",
    submit: "Pause",
    callbackId: "pause",
    blocks: [
      input(
        "target",
        "What",
        search("pause.target", { placeholder: `A pipeline, pattern, team, ${partitionWord()} or pool` }),
      ),
      input("from", "From", textBox({ placeholder: "Now" }), { optional: true }),
      input("until", "Until", textBox({ placeholder: "Someone resumes it" }), { optional: true, hint }),
      reasonInput(why),
    ],
  });
}
