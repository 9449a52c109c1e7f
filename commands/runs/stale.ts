import { z } from "zod";
import { message } from "../../blocks/layout.ts";
import { staleList } from "../../blocks/runs/stale.ts";
import { listStale, runsToRefresh } from "../../src/operations/reruns/rerun.ts";
import type { ActionContext, Feature, VerbContext } from "../toolkit/feature.ts";
import { readWords } from "../reports/asked.ts";
import { draftOf, previewAsMessage } from "./rerun.ts";
import { changeableBy, showPrivately } from "../toolkit/answers.ts";
import { partitionWord } from "../../src/model/partition.ts";

function staleCommand(context: VerbContext): Promise<void> {
  const { services, actor, words } = context;
  return showPrivately(context, "Stale runs", async () => {
    const takes = `a pipeline, team:name or ${partitionWord()}:name`;
    const { filter } = await readWords(context, words, () => false, takes);
    return staleList(await listStale(services, actor, filter), await changeableBy(context));
  });
}

const selection = z.object({ pipelines: z.array(z.string()), partitions: z.array(z.string()).optional() });

/** It redoes work that succeeded, so it is always previewed. */
function onRerunStaleClicked(context: ActionContext): Promise<void> {
  return showPrivately(context, "Rerun", async () => {
    const runIds = await runsToRefresh(context.services, context.actor, context.parsed(selection));
    if (runIds.length === 0)
      return message("✅ None of that is stale any more, or it is being rerun already.");
    return previewAsMessage(context, draftOf(context, { kind: "rerun", runIds }, { downstream: true }));
  });
}

export const staleFeature: Feature = {
  verbs: [
    {
      name: "stale",
      usage: "[pattern | team:x | tag:x | {partition}:y]",
      summary: "Runs that read data which has changed since",
      run: staleCommand,
    },
  ],
  actions: { "stale.rerun": onRerunStaleClicked },
};
