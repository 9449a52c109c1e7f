import { recipientAt } from "../../model/recipient.ts";
import { EVERYONE, type AlertSubject, type Mute } from "../../model/subscription.ts";
import { muteOf } from "./subscriptions.ts";
import type { Concern, Routable } from "./route.ts";

type Mutable = Pick<Routable, "id" | "pipeline" | "team" | "partitions">;

/** The one that ends first, if there is a mute for each. */
function firstToEnd(mutes: (Mute | undefined)[]): Mute | undefined {
  if (!mutes.every((mute) => mute !== undefined)) return undefined;
  return mutes.toSorted((a, b) => +a.endsAt - +b.endsAt)[0];
}

/** A cause is muted only while each of its partitions is. */
export function muteOfCause(mutes: Mute[], address: string, cause: Mutable): Mute | undefined {
  const partitions = cause.partitions.length > 0 ? cause.partitions : [""];
  return firstToEnd(partitions.map((partition) => muteOf(mutes, address, { ...cause, partition }, cause.id)));
}

/** Those that a person or channel chose for themselves. */
export function ownMutes(mutes: Mute[]): Mute[] {
  return mutes.filter(({ recipient }) => recipient !== EVERYONE);
}

/**
 * The mute that keeps a recipient from hearing of an incident. Muting a cause mutes what it holds up too, but not
 * another pipeline's missed deadline. Nor can muting it for everyone take from them a warning that is `owed`.
 */
export function silencingMute(
  mutes: Mute[],
  address: string,
  cause: Mutable,
  concerns: Concern[],
  owed = false,
): Mute | undefined {
  if (mutes.length === 0) return undefined;
  const inherited = muteOfCause(mutes, address, cause);
  if (concerns.length === 0) return inherited;
  const inheritedByChoice = owed ? muteOfCause(ownMutes(mutes), address, cause) : undefined;
  return firstToEnd(
    concerns.map((concern) => {
      const warns = owed && concern.role === "at-risk" && concern.pipeline !== cause.pipeline;
      if (warns) return muteOf(mutes, address, concern) ?? inheritedByChoice;
      return muteOf(mutes, address, concern, cause.id) ?? (concern.role === "missed" ? undefined : inherited);
    }),
  );
}

/** The people with mutes of their own. Only Slack knows which of them are in a group, so the outbox leaves them out. */
export function peopleWithMutes(mutes: Mute[]): string[] {
  const addresses = new Set(ownMutes(mutes).map(({ recipient }) => recipient));
  return [...addresses].filter((address) => recipientAt(address).kind === "person");
}

/** For a notice about runs, such as of their rerun: whether the recipient has muted them all, and which of its members have. */
export function mutingOf(
  mutes: Mute[],
  address: string,
  subjects: AlertSubject[],
): { muted: boolean; except: string[] } {
  const mutesAll = (who: string): boolean => subjects.every((subject) => muteOf(mutes, who, subject));
  const isGroup = recipientAt(address).kind === "group";
  return { muted: mutesAll(address), except: isGroup ? peopleWithMutes(mutes).filter(mutesAll) : [] };
}
