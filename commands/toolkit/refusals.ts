import { escapeText, md, mention, Mrkdwn } from "../../blocks/text.ts";
import { clip } from "../../src/model/text/words.ts";
import { Refusal } from "../../src/model/errors.ts";
import type { Services } from "../../src/services.ts";
import type { Context } from "./feature.ts";
import { wasClosed } from "../tables/requests.ts";

/** What to tell the person. A fault of ours is logged, and its details, which may hold anything, stay there. */
export function explain(services: Pick<Services, "log">, error: unknown): Mrkdwn {
  if (!(error instanceof Refusal)) {
    services.log.error({ err: error }, "A Slack request failed");
    return md`⚠️ Something went wrong in Signalbox, and it has been logged. Check whether your request took effect before trying again.`;
  }
  const text = escapeText(clip(error.message, 2000));
  if (error.code !== "forbidden") return md`⚠️ ${new Mrkdwn(text)}`;
  return md`🔒 ${new Mrkdwn(text.replace(/\b[UWS][A-Z0-9]{3,}\b/g, (id) => mention(id).source))}`;
}

/** The person closed the form, so this is shown as a reply rather than in the form. */
export class FormClosed extends Refusal {}

/** Call it after the slow part of a submission, and before the change. */
export async function refuseIfClosed({ services, requestId }: Context, outcome: string): Promise<void> {
  if (await wasClosed(services, requestId))
    throw new FormClosed("conflict", `You closed the form, so ${outcome}.`);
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
