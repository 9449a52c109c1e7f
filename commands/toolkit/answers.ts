import type { ModalView, View } from "@slack/web-api";
import { classicForm } from "../../blocks/fallbacks.ts";
import { modal } from "../../blocks/forms.ts";
import type { Message } from "../../src/model/message.ts";
import type { ActionContext, Context } from "./feature.ts";
import { isAllowed } from "../../src/model/permissions.ts";
import { changeOf } from "../../src/alerts/incidents/rights.ts";
import { dateIn } from "../../src/model/calendar/zones.ts";

export function asModal(title: string, { blocks }: Message): ModalView {
  return modal({ title, blocks: blocks.map(classicForm) });
}

export function surfaceOf(context: Context): ActionContext["surface"] | undefined {
  return (context as Partial<ActionContext>).surface;
}

/** Opens a modal or, for a click inside one, takes its place. */
export async function showModal(
  context: Context,
  title: string,
  build: () => View | Promise<View>,
): Promise<void> {
  if (surfaceOf(context) === "modal") await (context as ActionContext).updateModal(await build());
  else await context.openModal(title, build);
}

/** Answers where the person is looking: in the channel, or in a modal when they are in App Home or in one already. */
export async function showPrivately(
  context: Context,
  title: string,
  build: () => Promise<Message>,
): Promise<void> {
  const surface = surfaceOf(context);
  if (surface !== "home" && surface !== "modal") return context.reply(await build());
  return showModal(context, title, async () => asModal(title, await build()));
}

/** The same, in place of the private message that was clicked. */
export async function showInPlace(
  context: ActionContext,
  title: string,
  build: () => Promise<Message>,
): Promise<void> {
  return context.surface === "private"
    ? context.replace(await build())
    : showPrivately(context, title, build);
}

/** Whether an answer offers buttons that change a pipeline: yes if its reader may, or if a whole channel reads it. */
export async function changeableBy({
  services,
  readCatalog,
  actor,
  aloud,
}: Context): Promise<(pipeline: string) => boolean> {
  const catalog = await readCatalog();
  return (pipeline) => !!aloud || isAllowed(services.project.settings, actor, changeOf(catalog, pipeline));
}

/** The person's own date. */
export function todayOf({ services, timezone }: Pick<Context, "services" | "timezone">): string {
  return dateIn(services.clock.now(), timezone);
}
