import type { View } from "@slack/web-api";
import { Refusal } from "../../src/model/errors.ts";
import type { ActionContext, Context } from "../toolkit/feature.ts";

/** Opens a modal or, for a click inside one, takes its place. */
export async function showModal(
  context: Context | ActionContext,
  title: string,
  build: () => View | Promise<View>,
): Promise<void> {
  if ("surface" in context && context.surface === "modal") await context.updateModal(await build());
  else await context.openModal(title, build);
}

/** Shows whatever the work refuses beside one input. */
export async function blameInput<Result>(blockId: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    const aboutInput = error instanceof Refusal && (error.code === "invalid" || error.code === "too_large");
    throw aboutInput ? new Refusal(error.code, error.message, { [blockId]: error.message }) : error;
  }
}
