import { labelledMessage } from "../../../blocks/environment.ts";
import { simplerForms } from "../../../blocks/fallbacks.ts";
import type { Message } from "../../model/message.ts";
import type { Services } from "../../services.ts";
import { refusesContent } from "../../platform/slack/failures.ts";

/** Sends a message in the richest form that Slack accepts. Its pictures must have been dealt with. */
export async function present<Result>(
  { project }: Pick<Services, "project">,
  message: Message,
  send: (form: Message) => Promise<Result>,
): Promise<Result> {
  let refusal: unknown;
  for (const form of formsOf(message)) {
    try {
      return await send(labelledMessage(form, project.settings.slack.suffix));
    } catch (error) {
      if (!refusesContent(error)) throw error;
      refusal = error;
    }
  }
  throw refusal;
}

/** The simpler forms are worked out only if they are needed. */
function* formsOf(message: Message): Generator<Message> {
  yield message;
  yield* simplerForms(message);
}
