import type { Feature } from "../toolkit/feature.ts";
import * as look from "./look.ts";
import * as overview from "./overview.ts";
import * as pause from "./pause.ts";
import * as pickers from "./pickers.ts";
import * as buttons from "./rerun-buttons.ts";
import * as rerun from "./rerun.ts";
import { asModal } from "../toolkit/answers.ts";
import * as stepIn from "./step-in.ts";
import * as trigger from "./trigger.ts";

const RUN = "[pipeline] [date] [time] [{partition}]";

export const runsFeature: Feature = {
  verbs: [
    {
      name: "trigger",
      slash: true,
      usage: "[pipeline] [{partition}] [key=value …]",
      summary: "Start a pipeline now",
      run: trigger.triggerCommand,
    },
    {
      name: "rerun",
      slash: true,
      shortcut: "Rerun",
      usage: `${RUN} [from <task>] [downstream] [except <pipelines>] [because …]`,
      summary: "Run again, with all that depends on it if you like",
      run: rerun.rerunCommand,
    },
    {
      name: "backfill",
      usage: "[pipeline] [range] [{partition}] [downstream] [because …]",
      summary: "Run a range of dates, missing ones included",
      run: rerun.backfillCommand,
    },
    {
      name: "why",
      answersAloud: true,
      usage: RUN,
      summary: "What a run waits for, or why it failed",
      run: (context) => look.lookCommand("why", context),
    },
    {
      name: "show",
      answersAloud: true,
      usage: RUN,
      summary: "A run and its tasks",
      run: (context) => look.lookCommand("show", context),
    },
    {
      name: "logs",
      usage: `${RUN} [task]`,
      summary: "What a task printed",
      run: (context) => look.lookCommand("logs", context),
    },
    {
      name: "history",
      usage: "[pipeline] [{partition}]",
      summary: "The latest runs and how long they took",
      run: overview.historyCommand,
    },
    {
      name: "lineage",
      usage: "[pipeline] [tasks]",
      summary: "A picture of what it reads and feeds, or of its tasks",
      run: overview.lineageCommand,
    },
    { name: "cancel", usage: `${RUN} [because …]`, summary: "Stop a run", run: stepIn.cancelCommand },
    {
      name: "mark",
      usage: `${RUN} [task] succeeded|failed|skipped [because …]`,
      summary: "Set an outcome by hand",
      run: stepIn.markCommand,
    },
    {
      name: "pause",
      usage:
        "[pattern | team:x | tag:x | {partition}:y | pool:z] [from <time>] [until <time> | for 2h] [because …]",
      summary: "Let nothing new start",
      run: pause.pauseCommand,
    },
    {
      name: "resume",
      usage: "[pattern | team:x | tag:x | {partition}:y | pool:z]",
      summary: "End a pause, or list them",
      run: pause.resumeCommand,
    },
    {
      name: "audit",
      usage: "[pipeline | {partition}:y] [@person | me]",
      summary: "Who changed what, and why",
      run: overview.auditCommand,
    },
  ],
  actions: {
    "run.rerun": buttons.onRerunClicked,
    "run.rerun-all": buttons.onRerunAllClicked,
    "run.release": buttons.onReleaseClicked,
    "run.show": (context) => look.onLookClicked("show", context),
    "run.why": (context) => look.onLookClicked("why", context),
    "run.logs": look.onLogsClicked,
    "run.logs-of": look.onOtherTaskPicked,
    "run.log-file": look.onLogFileClicked,
    "run.graph": overview.onGraphClicked,
    "run.cancel": stepIn.onCancelClicked,
    "run.mark": stepIn.onMarkClicked,
    "progress.cancel": stepIn.onCancelGroupClicked,
    "rerun.confirm": rerun.onConfirmClicked,
    "rerun.downstream": rerun.reviseWith({ downstream: true }),
    "rerun.later": rerun.reviseWith({ downstream: true, laterPeriods: true }),
    "rerun.choose": rerun.onLeaveSomeOutClicked,
    "rerun.refresh": rerun.onChoiceChanged,
    "rerun.drop": rerun.onPreviewDropped,
    "rerun.asked": buttons.onOwnerAgreed,
    "rerun.declined": buttons.onOwnerDeclined,
    "trigger.pipeline": trigger.onTriggerPipelinePicked,
    "trigger.slot": trigger.onRunSlotClicked,
    "form.pipeline": pickers.onPipelinePicked,
    "pause.resume": pause.onResumeClicked,
    "audit.older": overview.onOlderAuditClicked,
  },
  views: {
    trigger: trigger.onTriggerFormSubmitted,
    pause: pause.onPauseFormSubmitted,
    "rerun.confirm": rerun.onPreviewSubmitted,
    "run.mark": stepIn.onMarkFormSubmitted,
    "form.rerun": rerun.onRerunFormSubmitted,
    "form.backfill": rerun.onBackfillFormSubmitted,
    "form.cancel": stepIn.onCancelFormSubmitted,
    "form.mark": stepIn.onMarkFormSubmitted,
    "form.show": (context) => look.onLookFormSubmitted("show", context),
    "form.why": (context) => look.onLookFormSubmitted("why", context),
    "form.logs": (context) => look.onLookFormSubmitted("logs", context),
    "form.history": async (context) =>
      asModal("History", await overview.historyOf(context, { pipeline: pickers.pickedPipeline(context) })),
    "form.lineage": async (context) =>
      asModal("Lineage", await overview.lineageOf(context, pickers.pickedPipeline(context))),
  },
  options: {
    "form.pipeline": pickers.pipelineOptions,
    "trigger.pipeline": pickers.pipelineOptions,
    "pick.partition": pickers.partitionOptions,
    "pick.run": pickers.runOptions,
    "pick.task": pickers.taskOptions,
    "pause.target": pause.pauseTargetOptions,
    "rerun.refresh": rerun.leaveOutOptions,
  },
};
