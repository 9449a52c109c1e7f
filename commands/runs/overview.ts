import { z } from "zod";
import { slash } from "../../blocks/environment.ts";
import type { Message } from "../../src/model/message.ts";
import { auditMessage } from "../../blocks/runs/audit.ts";
import { lineageGraph, taskGraph } from "../../blocks/runs/graphs.ts";
import { historyMessage, lineageMessage, taskGraphMessage } from "../../blocks/runs/overview.ts";
import { Refusal } from "../../src/model/errors.ts";
import { type AuditRequest, listAudit } from "../../src/operations/access/audit.ts";
import { history, type HistoryRequest } from "../../src/operations/runs/find-runs.ts";
import { lineage } from "../../src/operations/pipelines/lineage.ts";
import { findPipeline } from "../../src/model/grammar/names.ts";
import { bare } from "../../src/model/grammar/runs.ts";
import { getRun } from "../../src/operations/runs/runs.ts";
import { graphSvg } from "../../src/platform/pictures/graph.ts";
import type { ActionContext, Context, VerbContext } from "../toolkit/feature.ts";
import { runId } from "./pickers.ts";
import { changeableBy, showInPlace, showPrivately } from "../toolkit/answers.ts";
import { openPicker, runWordsOf } from "./run-arguments.ts";

const RUNS_IN_HISTORY = 14;

export async function historyOf(context: Context, request: HistoryRequest): Promise<Message> {
  const found = await history(context.services, context.actor, { ...request, limit: RUNS_IN_HISTORY });
  return historyMessage(found, (await changeableBy(context))(found.pipeline.name));
}

export async function historyCommand(context: VerbContext): Promise<void> {
  const { pipeline, partition, date } = runWordsOf(context);
  if (!pipeline) return openPicker(context, { verb: "history" });
  if (date)
    throw new Refusal(
      "invalid",
      `History lists the latest runs. For a date, use "${slash("pipelines")} show ${pipeline} ${date}".`,
    );
  await showPrivately(context, "History", () => historyOf(context, { pipeline, partition }));
}

/** A pipeline that stands alone has no lineage to draw, so its tasks are drawn. */
export async function lineageOf(context: Context, pipeline: string): Promise<Message> {
  const found = await lineage(context.services, context.actor, { pipeline });
  if (found.nodes.length > 1) return lineageMessage(found, await graphSvg(lineageGraph(found)));
  return taskGraphMessage(found.pipeline, undefined, await graphSvg(taskGraph(found.pipeline)), true);
}

export async function lineageCommand(context: VerbContext): Promise<void> {
  const [name, ...rest] = context.words.map(bare);
  if (!name) return openPicker(context, { verb: "lineage" });
  await showPrivately(context, "Lineage", async () => {
    if (!rest.some((word) => /^(--)?tasks?$/i.test(word))) return lineageOf(context, name);
    const pipeline = findPipeline(await context.readCatalog(), name);
    return taskGraphMessage(pipeline, undefined, await graphSvg(taskGraph(pipeline)));
  });
}

export function onGraphClicked(context: ActionContext): Promise<void> {
  const { id } = context.parsed(z.object({ id: runId }));
  return showPrivately(context, "Graph", async () => {
    const { run, pipeline, tasks } = await getRun(context.services, context.actor, id);
    return taskGraphMessage(pipeline, run, await graphSvg(taskGraph(pipeline, tasks)));
  });
}

async function auditOf(
  { services, readCatalog, actor }: Context,
  { cursor, ...filter }: AuditRequest,
): Promise<Message> {
  const { entries, next } = await listAudit(services, actor, { ...filter, cursor, limit: 15 });
  // A subject that was removed keeps its record. One with none may be a typo.
  if (entries.length === 0 && filter.subject && !/[:*]/.test(filter.subject)) {
    findPipeline(await readCatalog(), filter.subject);
  }
  return auditMessage(filter, entries, next);
}

export function auditCommand(context: VerbContext): Promise<void> {
  const words = context.words.filter((word) => word.toLowerCase() !== "by");
  const personOf = (word: string): string | undefined =>
    /^me$/i.test(word) ? context.userId : /^<@(\w+)>$/.exec(word)?.[1];
  const person = words.map(personOf).find(Boolean);
  const subject = words.find((word) => !personOf(word))?.slice(0, 200);
  return showPrivately(context, "Audit", () =>
    auditOf(context, { subject, actor: person && `slack:${person}` }),
  );
}

export function onOlderAuditClicked(context: ActionContext): Promise<void> {
  const request = context.parsed(
    z.object({ subject: z.string().optional(), actor: z.string().optional(), cursor: z.string() }),
  );
  return showInPlace(context, "Audit", () => auditOf(context, request));
}
