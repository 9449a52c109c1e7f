import { Refusal } from "../../../model/errors.ts";
import { path, type Wire } from "../client.ts";
import { WHY_OPTION, findTypedRun, RUN_ARGUMENTS, serverTime, textOption } from "../run-arguments.ts";
import { localTime, localZone, runText, runTitle, type ShownRun } from "../run-text.ts";
import { listing } from "../print.ts";
import type { CliVerb, VerbCall } from "../verb.ts";
import type { EventResult, ResumeResult } from "../../../scheduler/index.ts";
import { parseJson } from "../../../model/json.ts";
import { type Pause, pauseName } from "../../../model/pause.ts";
import { readPauseTarget, readPauseWords } from "../../../model/grammar/pauses.ts";
import { takeWhy } from "../../../model/grammar/runs.ts";
import { followRuns } from "../wait.ts";
import { readWindow } from "../../../model/grammar/windows.ts";

const OUTCOMES = ["succeeded", "failed", "skipped"];
const TARGET =
  "a pipeline, a pattern such as 'client-*', team:x, tag:x, {partition}:y, <set>:<key> or pool:z";

function pauseText(pause: Wire<Pause>): string {
  return `${pauseName(pause)} from ${localTime(pause.startsAt)} until ${localTime(pause.endsAt) || "resumed"}`;
}

function askToResume(call: VerbCall): Promise<Wire<ResumeResult>> {
  const { words, why = textOption(call, "why") } = takeWhy(call.words);
  const id = textOption(call, "id");
  if ((id === undefined) === (words.length === 0))
    throw new Refusal("invalid", 'Name either a target or an --id. "signalbox pauses" lists them.');
  if (id !== undefined) return call.api.post(path`/v1/pauses/${id}/resume`, { why });
  const { all } = call.options;
  return call.api.post("/v1/pauses/resume", { ...readPauseTarget(words.join(" ")), all, why });
}

function payloadOf(call: VerbCall): unknown {
  try {
    return parseJson(textOption(call, "payload") ?? "null");
  } catch {
    throw new Refusal("invalid", `--payload is not valid JSON. Write it like '{"rows": 12}'.`);
  }
}

type Listed = Record<"id" | "pipeline" | "task" | "message" | "expiresAt", string>;

const DECISIONS = new Map([
  ["approve", "approved"],
  ["reject", "rejected"],
]);

export const controlVerbs: CliVerb[] = [
  {
    name: "cancel",
    arguments: RUN_ARGUMENTS,
    summary: "Cancel a run",
    options: { "--wait": "wait until its work has really stopped", ...WHY_OPTION },
    async run(call) {
      const { run, why } = await findTypedRun(call);
      const asked = await call.api.post<ShownRun>(path`/v1/runs/${run.id}/cancel`, { why });
      const [data = asked] = call.options.wait ? await followRuns(call.api, [run.id]) : [];
      const state = data.state === "running" ? "stopping" : data.state;
      const calledOff = data.generation < run.generation ? "its rerun had not begun, so it stays " : "";
      return { data, text: `${runTitle(data)}: ${calledOff}${state}` };
    },
  },
  {
    name: "mark",
    arguments: "<pipeline-or-run-id> <when-and-outcome...>",
    summary: "Mark a run or a task succeeded, failed or skipped",
    options: { "--task <task>": "one task rather than the whole run", ...WHY_OPTION },
    examples: ['mark ingest-hourly yesterday 23:00 succeeded --why "loaded by hand"'],
    async run(call) {
      const at = call.words.findIndex((word, index) => index > 0 && OUTCOMES.includes(word.toLowerCase()));
      if (at < 0) throw new Refusal("invalid", `Say how to mark it: ${OUTCOMES.join(", ")}.`);
      const from = call.words[at - 1] === "as" ? at - 1 : at;
      const words = call.words.toSpliced(from, at + 1 - from);
      const { run, task, why } = await findTypedRun({ ...call, words });
      const body = { state: call.words[at]!.toLowerCase(), task: call.options.task ?? task, why };
      const data = await call.api.post<ShownRun>(path`/v1/runs/${run.id}/mark`, body);
      return { data, text: runText(data) };
    },
  },
  {
    name: "pause",
    arguments: "<target...>",
    summary: `Pause ${TARGET}`,
    options: {
      "--from <time>": "default: now",
      "--until <time>": "such as 2h, 18:00 or tomorrow 6am (default: until resumed)",
      "--for <length>": "such as 2h, counted from its start",
      ...WHY_OPTION,
    },
    examples: ['pause pool:warehouse --from 22:00 --until "tomorrow 2am" --why upgrade'],
    async run(call) {
      const words = readPauseWords(call.words);
      const typed = {
        from: textOption(call, "from") ?? words.from,
        until: textOption(call, "until") ?? textOption(call, "for") ?? words.until,
      };
      const data = await call.api.post<{ pause: Wire<Pause>; threatened: ShownRun[] }>("/v1/pauses", {
        ...readPauseTarget(words.target),
        ...readWindow(typed, await serverTime(call.api), localZone()),
        why: textOption(call, "why") ?? words.why,
      });
      const threats = data.threatened.map(
        (run) => `This threatens ${runTitle(run)}, due ${localTime(run.deadline)}.`,
      );
      return { data, text: [`Paused ${pauseText(data.pause)}.`, ...threats].join("\n") };
    },
  },
  {
    name: "resume",
    arguments: "[target...]",
    summary: "End a target's pause: your own, or else the only one",
    options: {
      "--id <id>": 'one pause, as "pauses" lists it',
      "--all": "every pause of the target, other people's and those to come too",
      ...WHY_OPTION,
    },
    async run(call) {
      const data = await askToResume(call);
      const now = await serverTime(call.api);
      const missed =
        data.missed > 0 ? ` Slots missed meanwhile, which follow "catchup": ${data.missed}.` : "";
      const remaining = data.remaining.map(
        (one) =>
          `Still ${new Date(one.startsAt) > now ? "to come" : "paused"}: ${pauseText(one)}, by ${one.pausedBy} (id ${one.id}).`,
      );
      return { data, text: [`Resumed ${pauseName(data.pauses[0]!)}.${missed}`, ...remaining].join("\n") };
    },
  },
  {
    name: "pauses",
    summary: "List the pauses in force or still to come",
    async run({ api }) {
      const data = await api.get<{ pauses: Wire<Pause>[] }>("/v1/pauses");
      const rows = data.pauses.map((pause) => [
        String(pause.id),
        pauseName(pause),
        localTime(pause.startsAt),
        localTime(pause.endsAt) || "no end",
        pause.pausedBy,
        pause.reason,
      ]);
      const text = listing(["ID", "PAUSED", "FROM", "UNTIL", "BY", "WHY"], rows, "Nothing is paused.");
      return { data, text };
    },
  },
  {
    name: "event",
    arguments: "<name> <id>",
    summary: "Tell Signalbox that something happened elsewhere",
    options: {
      "--at <time>": "the time its data stands for, as ISO 8601 (default: now)",
      "--partition <key>": "the {partition}{others}",
      "--failed": "the outside job failed",
      "--payload <json>": "values for the runs and tasks that take it",
    },
    examples: ["event orders-landed batch-0305 --at 2027-03-05T00:00:00Z"],
    async run(call) {
      const [name, id] = call.words;
      const { at, partition, failed } = call.options;
      const body = { name, id, at, partition, status: failed && "failed", payload: payloadOf(call) };
      const data = await call.api.post<Omit<EventResult, "runs"> & { runs: ShownRun[] }>("/v1/events", body);
      if (data.duplicate) return { data, text: "That event was known already." };
      const started = data.runs.map((run) => `Started ${runTitle(run)}.`);
      const missed = data.notStarted.map(({ pipeline, reason }) => `${pipeline} did not start. ${reason}`);
      return { data, text: ["Recorded.", ...started, ...missed].join("\n") };
    },
  },
  {
    name: "approvals",
    arguments: "[answer] [id]",
    summary: "List the tasks that wait for approval; approve or reject one",
    options: WHY_OPTION,
    examples: ["approvals", 'approvals reject <id> --why "the totals are off"'],
    async run({ api, words: [answer, id], options: { why } }) {
      if (answer === undefined) {
        const data = await api.get<{ approvals: Listed[] }>("/v1/approvals");
        const rows = data.approvals.map((each) => [
          each.id,
          each.pipeline,
          each.task,
          localTime(each.expiresAt),
          each.message,
        ]);
        const heading = ["ID", "PIPELINE", "TASK", "EXPIRES", "ASKS"];
        return { data, text: listing(heading, rows, "Nothing waits for approval.") };
      }
      const decision = DECISIONS.get(answer.toLowerCase());
      if (!decision || !id)
        throw new Refusal("invalid", 'Write "approvals approve <id>" or "approvals reject <id>".');
      const data = await api.post<Listed>(path`/v1/approvals/${id}`, { decision, why });
      return { data, text: `${data.task} is ${decision}.` };
    },
  },
];
