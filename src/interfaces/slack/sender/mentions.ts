// Who gets a message, and whom it pings. Only Slack knows a user group's members, so this is decided at sending.
import type { Message } from "../../../model/message.ts";
import { mentions } from "../../../../blocks/text.ts";
import { recipientAt } from "../../../model/recipient.ts";
import type { Services } from "../../../services.ts";
import { directoryOf } from "../../../platform/slack/directory.ts";
import type { SlackRow } from "../../../platform/tables/outbox/slack-claims.ts";

const MENTION = /<(?:@|!subteam\^)(\w+)>/g;
/** More names than this in place of a group's could take a message past Slack's limits. */
const MOST_NAMED = 30;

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
  // If another group cannot be read, notify everyone: a second ping is better than none.
  const wanted = only ? await peopleAmong(services, only).catch(() => members) : members;
  const unwanted = await peopleAmong(services, except).catch(() => except);
  return new Map(members.map((member) => [member, wanted.includes(member) && !unwanted.includes(member)]));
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

/** Slack cannot leave anyone out of a group's mention, so where someone is to be spared, the others are named instead. */
async function standIns(
  services: Services,
  { pings = [], spared = {} }: SlackRow["payload"],
): Promise<Map<string, string>> {
  const names = new Map<string, string>();
  let room = MOST_NAMED;
  for (const group of pings.filter((id) => spared[id])) {
    const members = await directoryOf(services).membersOf(group);
    const left = new Set(await peopleAmong(services, spared[group]!));
    const others = members.filter((member) => !left.has(member));
    if (others.length === members.length || others.length > room) continue;
    room -= others.length;
    names.set(group, mentions(others).source || "…");
  }
  return names;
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
  // Better a second ping than none, if a group cannot be read.
  const instead = await standIns(services, row.payload).catch(() => undefined);
  const quiet = named.replace(MENTION, (mention, id: string) =>
    pings.includes(id) ? (instead?.get(id) ?? mention) : "…",
  );
  const hash = quiet === named ? row.hash : `quiet-${row.hash}`;
  return { ...row, hash, payload: { ...row.payload, message: JSON.parse(quiet) as Message } };
}
