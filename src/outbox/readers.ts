// What is settled only as a message is sent, because it depends on who is in a user group or on how Slack pings.
import type { Message } from "../../blocks/message.ts";
import { recipientAt } from "../model/recipient.ts";
import type { Services } from "../services.ts";
import { directoryOf } from "../slack/directory.ts";
import type { SlackRow } from "./claim.ts";

const MENTION = /<(?:@|!subteam\^)(\w+)>/g;

async function peopleAmong(services: Services, ids: string[]): Promise<string[]> {
  const people = await Promise.all(
    ids.map(async (id) => (recipientAt(id).kind === "group" ? directoryOf(services).membersOf(id) : [id])),
  );
  return people.flat();
}

/** A group's members, and whether each is to be notified of the row. */
export async function membersFor(services: Services, row: SlackRow): Promise<Map<string, boolean>> {
  const { only, except = [] } = row.payload.members ?? {};
  const members = await directoryOf(services).membersOf(row.destination);
  // Better a second ping than none, if another group cannot be read.
  const wanted = only ? await peopleAmong(services, only).catch(() => members) : members;
  return new Map(members.map((member) => [member, wanted.includes(member) && !except.includes(member)]));
}

async function messageFor(
  services: Services,
  { destination, payload }: SlackRow,
): Promise<Message | undefined> {
  for (const { readers, message } of payload.variants ?? []) {
    // Each click is checked anyway, so a group that cannot be read costs nobody their buttons.
    const people = await peopleAmong(services, readers).catch(() => [destination]);
    if (people.includes(destination)) return message;
  }
  return payload.message;
}

/**
 * The row as it is to be sent. Slack pings for the mentions in a new message, but not for those that an edit adds. So
 * names that must not ping are left out of the post, under another hash, which keeps the row due for that edit.
 */
export async function asSent(services: Services, row: SlackRow): Promise<SlackRow> {
  const message = await messageFor(services, row);
  const { pings } = row.payload;
  if (!pings || row.ts) return { ...row, payload: { ...row.payload, message } };
  const named = JSON.stringify(message);
  const quiet = named.replace(MENTION, (mention, id: string) => (pings.includes(id) ? mention : "…"));
  const hash = quiet === named ? row.hash : `quiet-${row.hash}`;
  return { ...row, hash, payload: { ...row.payload, message: JSON.parse(quiet) as Message } };
}
