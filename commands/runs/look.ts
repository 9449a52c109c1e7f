import type { Button, View } from "@slack/web-api";
import { z } from "zod";
import { headlined, message } from "../../blocks/layout.ts";
import type { Message } from "../../src/model/message.ts";
import { logsButton, showButton, whyButton } from "../../blocks/run-buttons.ts";
import { logsMessage } from "../../blocks/runs/logs.ts";
import { pipelineBlocks, whichRunMessage } from "../../blocks/runs/overview.ts";
import { pausesInTheWay } from "../../blocks/runs/pauses.ts";
import { runCard } from "../../blocks/runs/run-card.ts";
import { formTitle } from "../../blocks/runs/run-forms.ts";
import { causesInOrder, whyMessage } from "../../blocks/runs/why.ts";
import { tally } from "../../blocks/run-text.ts";
import { bold, md, Mrkdwn } from "../../blocks/text.ts";
import { timeLeftOfAll } from "../../src/alerts/forecast/forecast.ts";
import { runLabel } from "../../src/model/calendar/labels.ts";
import type { Run } from "../../src/model/run.ts";
import { findRuns } from "../../src/operations/runs/find-runs.ts";
import { logFileName, logs, type LogsRequest } from "../../src/operations/runs/logs.ts";
import { findPipeline } from "../../src/model/grammar/names.ts";
import { culpritsAmong, getRun, getRuns, why } from "../../src/operations/runs/runs.ts";
import { enqueue } from "../../src/platform/outbox/enqueue.ts";
import type { ActionContext, Context, VerbContext, ViewContext } from "../toolkit/feature.ts";
import { pickedField, pickedRun, runId } from "./pickers.ts";
import { asModal, changeableBy, showInPlace, showPrivately } from "../toolkit/answers.ts";
import { openPicker, runsNamed, runWordsOf } from "./run-arguments.ts";

/** The ways of looking at one run. */
const LOOKS = {
  show: { button: showButton, build: runMessage },
  why: { button: whyButton, build: explanationMessage },
  logs: { button: logsButton, build: (context, id, task) => logMessage(context, { runId: id, task }) },
} satisfies Record<
  string,
  { button(run: Run): Button; build(context: Context, id: number, task?: string): Promise<Message> }
>;

type Look = keyof typeof LOOKS;

export async function runMessage(context: Context, id: number): Promise<Message> {
  const { services, actor } = context;
  const detail = await getRun(services, actor, id);
  const mayChange = (await changeableBy(context))(detail.run.pipeline);
  const notes = pausesInTheWay(await context.readCatalog(), [detail.run], services.clock.now());
  const left = notes.length > 0 ? undefined : await timeLeftOfAll(services, [detail.run]);
  const card = runCard({ ...detail, timeLeft: left, extras: { notes, readOnly: !mayChange } });
  return message(new Mrkdwn(card.text), [
    card.blocks,
    pipelineBlocks(detail.pipeline, mayChange, detail.run),
  ]);
}

async function explanationMessage(context: Context, id: number): Promise<Message> {
  const { services, actor } = context;
  const explanation = await why(services, actor, { runId: id });
  const causes = causesInOrder(explanation.causes).map(({ cause }) => cause);
  const named = causes.flatMap(({ runId: other }) => other ?? []);
  const heldIds = causes.flatMap((cause) => (cause.kind === "held" ? cause.runId! : []));
  const held = heldIds.length > 0 ? await getRuns(services, actor, heldIds) : [];
  const mayChange = await changeableBy(context);
  const culprits = await culpritsAmong(services, actor, [id, ...named]);
  return whyMessage({
    explanation,
    culprits: new Map(culprits.map((run) => [run.id, run])),
    releasable: held.filter((run) => mayChange(run.pipeline)).map((run) => run.id),
    mayChange,
    now: services.clock.now(),
  });
}

async function logMessage(context: Context, request: LogsRequest): Promise<Message> {
  const found = await logs(context.services, context.actor, request);
  return logsMessage(found, (await changeableBy(context))(found.run.pipeline));
}

export function mostPressingFirst(runs: Run[]): Run[] {
  const order = tally(runs.map((run) => run.state)).map(([state]) => state);
  return runs.toReversed().sort((a, b) => order.indexOf(a.state) - order.indexOf(b.state));
}

export async function lookCommand(look: Look, context: VerbContext): Promise<void> {
  const words = runWordsOf(context);
  const { pipeline, task } = words;
  if (!pipeline) return openPicker(context, { verb: look });
  await showPrivately(context, formTitle(look), async () => {
    const { services, actor } = context;
    if (look === "show" && (await findRuns(services, actor, { pipeline })).length === 0) {
      const found = findPipeline(await context.readCatalog(), pipeline);
      const headline = md`${bold(found.name)} has not run yet.`;
      return headlined(headline, [pipelineBlocks(found, (await changeableBy(context))(found.name))]);
    }
    const runs = mostPressingFirst(await runsNamed(context, { ...words, pipeline }));
    const troubled = runs.filter((run) => run.state === "failed" || run.state === "blocked");
    if (runs.length === 1 || troubled.length === 1)
      return LOOKS[look].build(context, (troubled[0] ?? runs[0]!).id, task);
    return whichRunMessage(runs, look === "logs" ? (run) => logsButton(run, task) : LOOKS[look].button);
  });
}

export async function onLookFormSubmitted(look: Look, context: ViewContext): Promise<View> {
  const { id } = await pickedRun(context);
  return asModal(formTitle(look), await LOOKS[look].build(context, id, pickedField(context, "task")));
}

export function onLookClicked(look: "show" | "why", context: ActionContext): Promise<void> {
  const { id } = context.parsed(z.object({ id: runId }));
  return showPrivately(context, formTitle(look), () => LOOKS[look].build(context, id));
}

const logValue = z.object({
  id: runId,
  task: z.string().optional(),
  generation: z.int32().positive().optional(),
  attempt: z.int32().positive().optional(),
});

export function onLogsClicked(context: ActionContext): Promise<void> {
  const { id, ...which } = context.parsed(logValue);
  const show = which.attempt ? showInPlace : showPrivately;
  return show(context, "Logs", () => logMessage(context, { runId: id, ...which }));
}

/** The option holds the task's position, since a name may not fit. */
export function onOtherTaskPicked(context: ActionContext): Promise<void> {
  const [id, position] = context.parsed(z.tuple([runId, z.int().nonnegative()]));
  return showInPlace(context, "Logs", async () => {
    const { tasks } = await getRun(context.services, context.actor, id);
    return logMessage(context, { runId: id, task: tasks[position]?.name });
  });
}

export async function onLogFileClicked(context: ActionContext): Promise<void> {
  const { services, actor, userId, requestId } = context;
  const { id, ...which } = context.parsed(logValue);
  const found = await logs(services, actor, { runId: id, ...which });
  const title = `${runLabel(found.run)}: ${found.task}`;
  const file = { name: logFileName(found), title, content: found.text || "The log is empty.\n" };
  await services.db.transaction((tx) =>
    enqueue(services, tx, [{ key: `log:${requestId}`, to: userId, file, priority: "final" }]),
  );
  await showPrivately(context, "Logs", async () =>
    message("The log is on its way to your messages from Signalbox."),
  );
}
