import { MINUTE } from "../../../model/clock.ts";
import { sendNoted, sentAt } from "../remote/once.ts";
import { untilAnswered } from "../remote/tracking.ts";
import type { EmrClient } from "./client.ts";
import type { Context } from "./settings.ts";

/** One thing that we create in EMR: the cluster, or one step. */
interface Launch {
  tag: string;
  find: () => Promise<string | undefined>;
  send: () => Promise<string>;
}

/** How long something new may take to be listed. Until then, not finding it proves nothing. */
const LISTING_DELAY = 3 * MINUTE;

function idTagged(items: { Id?: string; Name?: string }[], tag: string): string | undefined {
  return items.find((item) => item.Name?.endsWith(`[${tag}]`))?.Id;
}

export function clusterLaunch(client: EmrClient, context: Context): Launch {
  const tag = context.key;
  return {
    tag,
    find: async () => idTagged(await client.clusters(context.startedAt), tag),
    send: () => client.createCluster(context.settings, `${context.run.pipeline} ${context.task}`, tag),
  };
}

export function stepLaunch(client: EmrClient, context: Context, index: number): Launch {
  const { cluster, steps } = context.settings;
  const tag = `${context.key}-${index + 1}`;
  return {
    tag,
    find: async () => idTagged(await client.steps(cluster!, context.startedAt), tag),
    send: () => client.addStep(cluster!, steps![index]!, `${context.run.pipeline} ${context.task}`, tag),
  };
}

/** What became of a launch whose reply we have not stored. */
export async function trace(
  context: Context,
  { tag, find }: Launch,
): Promise<{ id: string } | "unsure" | "none"> {
  const sent = sentAt({ ...context, key: tag });
  if (!sent) return "none";
  const id = await untilAnswered(find());
  if (id) return { id };
  return context.now().getTime() - sent.getTime() < LISTING_DELAY ? "unsure" : "none";
}

/** Its id, or undefined while it is too early to say whether an earlier request arrived. */
export async function launchOnce(context: Context, launch: Launch): Promise<string | undefined> {
  const found = await trace(context, launch);
  if (found === "unsure") return undefined;
  const id = found === "none" ? await sendNoted({ ...context, key: launch.tag }, launch.send) : found.id;
  context.log(`${found === "none" ? "Started" : "Found"} ${id}`);
  return id;
}
