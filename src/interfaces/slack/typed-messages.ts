/** The parts of a mention or a direct message that matter here. */
export interface TypedMessage {
  channel: string;
  ts: string;
  user?: string | undefined;
  text?: string | undefined;
  thread_ts?: string | undefined;
  subtype?: string | undefined;
  bot_id?: string | undefined;
  edited?: unknown;
}

/** Slack also sends the app its own direct messages, and sends a mention again each time it is edited. */
export function isNewFromPerson(message: TypedMessage): message is TypedMessage & { user: string } {
  const { user, subtype, bot_id: botId, edited } = message;
  return (
    Boolean(user) && !botId && !edited && [undefined, "thread_broadcast", "file_share"].includes(subtype)
  );
}

/** What follows an opening mention. Undefined if the mention comes later: that is talk about Signalbox, not to it. */
export function afterMention(text: string, botId: string): string | undefined {
  const opening = new RegExp(
    `^\\s*((hey|hi|hello|ok|please)[\\s,]+)?<@${botId}(\\|[^<>]*)?>[\\s,:]*(please\\s)?`,
    "i",
  );
  return opening.test(text) ? text.replace(opening, "") : undefined;
}
