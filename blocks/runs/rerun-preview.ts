import type { ModalView } from "@slack/web-api";
import { runWhen } from "../../src/model/calendar/labels.ts";
import { SECOND } from "../../src/model/clock.ts";
import { andMore, durationText, firstFew, plural, some } from "../../src/model/text/words.ts";
import type { Pipeline } from "../../src/model/pipeline.ts";
import type { Run } from "../../src/model/run.ts";
import type { RerunResult } from "../../src/scheduler/index.ts";
import { checkboxes, input, modal, textBox, searchMany } from "../forms.ts";
import {
  actions,
  type Blocks,
  button,
  choiceOf,
  context,
  type Control,
  message,
  section,
  sections,
} from "../layout.ts";
import type { Message } from "../../src/model/message.ts";
import { type Absent, actorMention, bold, code, join, lines, md, mentions, type Text } from "../text.ts";
import { releaseButton, rerunButton, showButton } from "../run-buttons.ts";
import { runName, stateLabel } from "../run-text.ts";
import { byPipeline } from "./group-card.ts";
import { pauseNotes } from "./pauses.ts";
import { partitionWord, defaultSet } from "../../src/model/partition.ts";

export interface Preview {
  draftId: string;
  kind: "rerun" | "backfill";
  result: RerunResult;
  pipelines: ReadonlyMap<string, Pipeline>;
  userId: string;
  fromTask?: string | undefined;
  downstream: boolean;
  /** The dependants that a rerun with downstream would take along, left out or not. */
  dependants: string[];
  exclude: string[];
  /** Runs outside the rerun that would block some of it. */
  blockers: string[];
  why?: string | undefined;
  /** Set if the person confirmed an earlier preview that no longer held. It says why. */
  renewed?: string | undefined;
  now: Date;
}

const MOST_LISTED = 20;
/** Slack has room for ten checkboxes in a group. Past a few groups, a search is quicker. */
const CHECKBOXES = { group: 10, most: 40 };

const STALE_BECAUSE: Record<RerunResult["leftStale"][number]["why"] | "ask-unowned", string> = {
  excluded: "left out",
  protected: "it never reruns with its parents",
  ask: "its owners will be asked",
  "ask-unowned": "the alerts channel or the admins will be asked",
  "own-future": "it builds on these periods",
  "below-stale": "it reads something stale",
  "not-asked": "downstream",
};

const HELD_BECAUSE: Record<RerunResult["held"][number]["why"], string> = {
  excluded: "left out",
  already: "held already",
  "below-held": "it waits for a held run",
};

/** "5 Mar", "5 Mar, 2 partitions" or "1 Mar to 5 Mar, 5 runs". */
export function spanOf(runs: Run[], pipelines: ReadonlyMap<string, Pipeline>): string {
  const timeOf = (run: Run): number =>
    run.cadence === "intraday" ? run.slot!.getTime() : Date.parse(run.date);
  const sorted = runs.toSorted((a, b) => timeOf(a) - timeOf(b));
  const [first, last] = [runWhen(sorted[0]!), runWhen(sorted.at(-1)!)];
  const keys = new Set(runs.map((run) => run.partition));
  const noun = pipelines.get(runs[0]!.pipeline)?.partitions === defaultSet() ? partitionWord() : "partition";
  return [
    first === last ? first : `${first} to ${last}`,
    keys.size > 1 ? plural(keys.size, noun) : runs[0]!.partition,
    runs.length > keys.size && plural(runs.length, "run"),
  ]
    .filter(Boolean)
    .join(", ");
}

function headlineOf({ kind, blockers, result: { runs, estimate } }: Preview): Text {
  const pipelines = byPipeline(runs).size;
  const scope = `${plural(runs.length, "run")}${pipelines > 1 ? ` in ${plural(pipelines, "pipeline")}` : ""}`;
  return md`This ${kind}s ${bold(scope)}${estimate && estimate >= SECOND && blockers.length === 0 ? `, about ${durationText(estimate)}` : ""}:`;
}

/** The pipelines as numbered steps. Those under one number run at the same time. */
function stepLines({ result, pipelines, fromTask }: Preview): (Text | Absent)[] {
  const groups = [...byPipeline(result.runs)];
  const steps = new Map<string, number>();
  for (const [name] of groups) {
    const parents = pipelines.get(name)?.after.map((parent) => steps.get(parent.pipeline) ?? 0) ?? [];
    steps.set(name, Math.max(0, ...parents) + 1);
  }
  const rows = groups.toSorted(([a], [b]) => steps.get(a)! - steps.get(b)!).slice(0, MOST_LISTED);
  return [
    ...rows.map(([name, runs], index) => {
      const { team, owners = [] } = pipelines.get(name) ?? {};
      const step = steps.get(name);
      const number = index > 0 && steps.get(rows[index - 1]![0]) === step ? "\u2003 " : `${step}. `;
      return join([
        md`${groups.length > 1 && number}${bold(name)}`,
        spanOf(runs, pipelines),
        index === 0 && extentOf(runs, fromTask),
        runs.some((run) => run.state === "running") && "⚠️ running now, and will be stopped first",
        owners.length > 0 ? mentions(owners.slice(0, 3)) : team,
      ]);
    }),
    andMore(groups.length - MOST_LISTED, "pipeline"),
  ];
}

function extentOf(runs: Run[], fromTask: string | undefined): Text | Absent {
  if (fromTask) return md`from ${code(fromTask)}`;
  return runs.every((run) => run.state === "failed" && !run.stale) && "from what failed";
}

/** A line for each of the first few pipelines. */
function listed(lead: string, runs: Run[], detail: (runs: Run[]) => Text | Absent): Blocks {
  const groups = [...byPipeline(runs)];
  const rows = firstFew(groups, 8, ([name, own]) => join([md`• ${name}`, detail(own)]), "pipeline");
  return sections([groups.length > 0 && lead, ...rows]);
}

function leftLines<Why extends string>(
  { pipelines }: Preview,
  lead: string,
  left: { run: Run; why: Why }[],
  because: Record<Why, string>,
): Blocks {
  const reasons = new Map(left.map(({ run, why }) => [run, because[why]]));
  return listed(lead, [...reasons.keys()], (runs) =>
    join([spanOf(runs, pipelines), reasons.get(runs.at(-1)!)]),
  );
}

/** The succeeded runs that a backfill would redo. If only some dates succeeded, a range would mislead, so they are listed. */
function succeededLines({ kind, result, pipelines }: Preview): Blocks {
  if (kind !== "backfill") return [];
  const all = byPipeline(result.runs);
  const succeeded = result.runs.filter((run) => run.state === "succeeded");
  return listed("✅ These have succeeded already, and will run again:", succeeded, (runs) => {
    const { length } = all.get(runs[0]!.pipeline)!;
    if (runs.length === length) return spanOf(runs, pipelines);
    return `${some([...new Set(runs.map((run) => runWhen(run)))], 10)} (${runs.length} of ${length})`;
  });
}

/** What the rerun does to other runs: which go on, which are held and which become stale. */
function sideEffects(preview: Preview): Blocks {
  const { result, pipelines } = preview;
  const span = (runs: Run[]): string => spanOf(runs, pipelines);
  const leftStale = result.leftStale.map(({ run, why }) => ({
    run,
    why: why === "ask" && !pipelines.get(run.pipeline)?.owners.length ? ("ask-unowned" as const) : why,
  }));
  const released = result.runs.filter((run) => run.held);
  const followers = (held: boolean): string[] =>
    result.followers.filter((name) => result.excluded.includes(name) === held);
  return [
    listed("▶️ These are held, and will be released:", released, span),
    listed("▶️ These are blocked, and carry on once their parents succeed:", result.carryOn, span),
    followers(false).length > 0 && section(md`▶️ To carry on once this succeeds: ${some(followers(false))}.`),
    leftLines(
      preview,
      "✋ These have not started, and are held until someone releases them:",
      result.held,
      HELD_BECAUSE,
    ),
    followers(true).length > 0 && section(md`✋ Held until someone releases it: ${some(followers(true))}.`),
    leftLines(preview, "⚠️ These will not rerun, and will be marked stale:", leftStale, STALE_BECAUSE),
  ];
}

/** For a progress message: the runs that its rerun left out or was cancelled for, with a way to let them go on. */
export function heldNotes(held: Run[], pipelines: ReadonlyMap<string, Pipeline>): Blocks {
  return [...byPipeline(held)]
    .slice(0, 8)
    .map(([name, runs]) =>
      section(
        md`✋ ${bold(name)} (${spanOf(runs, pipelines)}) is held until someone releases it.`,
        releaseButton(runs.map(({ id }) => id)),
      ),
    );
}

function body(preview: Preview): Blocks {
  const { result, pipelines, userId, kind, blockers } = preview;
  const touched = byPipeline([...result.runs, ...result.leftStale.map(({ run }) => run)]);
  const owners = [...touched.keys()].flatMap((name) => pipelines.get(name)?.owners ?? []);
  return [
    preview.renewed &&
      section(`⚠️ ${preview.renewed}, so nothing was started. Check this and confirm again.`),
    sections([headlineOf(preview), ...stepLines(preview)]),
    blockers.length > 0 &&
      section(md`⛔ Some of this will stay blocked until you also mend ${bold(some(blockers, 3))}.`),
    pauseNotes("Some of this will wait for a pause to end", result.pauses, preview.now),
    succeededLines(preview),
    sideEffects(preview),
    context(
      lines([
        result.newVersions.length > 0 &&
          `${some(result.newVersions)} changed since: the newest definition is used.`,
        kind === "backfill" && "A backfill runs at low priority.",
        owners.some((owner) => owner !== userId) && "Their owners will be told, unless they have muted them.",
      ]),
    ),
  ];
}

/** Buttons that widen the rerun to what it would leave stale. */
function widenings({ draftId, result: { leftStale } }: Preview): (Control | Absent)[] {
  const reasons = new Set(leftStale.map(({ why }) => why));
  return [
    reasons.has("not-asked") && button("Include downstream", "rerun.downstream", draftId),
    reasons.has("own-future") && button("Include later periods", "rerun.later", draftId),
  ];
}

export function previewMessage(preview: Preview): Message {
  const { draftId, kind, downstream, dependants } = preview;
  return message(headlineOf(preview), [
    body(preview),
    actions(
      button(kind === "rerun" ? "Rerun" : "Backfill", "rerun.confirm", draftId, { style: "primary" }),
      dependants.length > 0 && downstream && button("Leave some out", "rerun.choose", draftId),
      ...widenings(preview),
      button("Cancel", "rerun.drop"),
    ),
  ]);
}

/** The preview as a form, which is redrawn each time a box is ticked. */
export function previewForm(preview: Preview): ModalView {
  const { draftId, kind, downstream, why } = preview;
  const verb = kind === "rerun" ? "Rerun" : "Backfill";
  return modal({
    title: verb,
    callbackId: "rerun.confirm",
    submit: verb,
    metadata: draftId,
    blocks: [
      body(preview),
      downstream && choices(preview),
      actions(...widenings(preview)),
      input("why", "Reason", textBox({ initial: why, placeholder: "For the audit log" }), { optional: true }),
    ],
  });
}

function choices({ dependants, exclude, pipelines }: Preview): Blocks {
  const options = { optional: true, dispatch: true };
  if (dependants.length > CHECKBOXES.most) {
    const leftOut = exclude.map((name) => choiceOf(name));
    return [input("leave-out", "Leave out", searchMany("rerun.refresh", leftOut), options)];
  }
  const kept = dependants.filter((name) => !exclude.includes(name));
  return Array.from({ length: Math.ceil(dependants.length / CHECKBOXES.group) }, (_, group) => {
    const names = dependants.slice(group * CHECKBOXES.group, (group + 1) * CHECKBOXES.group);
    const offered = names.map((name) => choiceOf(name, pipelines.get(name)?.team));
    const boxes = { ...checkboxes(offered, kept), action_id: "rerun.refresh" };
    if (group > 0) return input(`keep-${group}`, "More pipelines", boxes, options);
    const hint = "Untick a pipeline to leave it, and what reads it, stale. One that has not started is held.";
    return input("keep-0", "Downstream pipelines", boxes, { ...options, hint });
  });
}

export function alreadyRerunMessage(runs: Run[]): Message {
  const [run] = runs as [Run];
  const what =
    run.origin === "rerun" || run.origin === "backfill"
      ? md`was already rerun by ${actorMention(run.startedBy)}`
      : "needs no rerun";
  const text = md`${runName(run)} ${what}, and is now ${stateLabel(run.state)}. Nothing more was started.`;
  return message(text, [
    section(text, run.state === "failed" ? rerunButton(run, "Rerun again") : showButton(run)),
  ]);
}
