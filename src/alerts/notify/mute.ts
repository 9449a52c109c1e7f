import {
  alertSubjectOf,
  type AlertSubject,
  EVERYONE,
  type Mute,
  topicCovers,
} from "../../model/subscription.ts";
import { recipientAt } from "../../model/recipient.ts";
import type { Muted, Routed, Update } from "./notice.ts";
import type { Concern, Routable } from "./route.ts";
import type { Catalog } from "../../model/catalog.ts";
import type { Run } from "../../model/run.ts";
import type { Outgoing } from "../../platform/outbox/enqueue.ts";

type Mutable = Pick<Routable, "id" | "pipeline" | "alert" | "team" | "tags" | "partitions">;

/** The longest of the mutes that keep this recipient from hearing of the subject. */
export function muteOf(
  mutes: Mute[],
  recipient: string,
  subject: AlertSubject,
  incidentId?: number,
): Mute | undefined {
  return mutes.findLast(
    ({ recipient: muted, scope, target }) =>
      (muted === recipient || muted === EVERYONE) &&
      (scope === "incident" ? target === String(incidentId) : topicCovers({ scope, target }, subject)),
  );
}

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
 * another pipeline's missed deadline. Nor does a mute for everyone hide a warning about
 * another pipeline's deadline that this recipient has not had yet (`owed`).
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
function peopleWithMutes(mutes: Mute[]): string[] {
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

/** Nothing if the recipient has muted all of the runs. In a group, it skips members who have, and whoever `causedBy` names. */
export function unlessMuted(
  catalog: Catalog,
  mutes: Mute[],
  runs: Pick<Run, "pipeline" | "partition">[],
  causedBy: string[],
  notice: Pick<Outgoing, "key" | "to" | "message"> & Partial<Outgoing>,
): Outgoing[] {
  const subjects = runs.map((run) => alertSubjectOf(catalog, run));
  const { muted, except } = mutingOf(mutes, notice.to, subjects);
  const members = { except: [...except, ...causedBy.map((actor) => actor.replace("slack:", ""))] };
  return muted ? [] : [{ priority: "normal", ...notice, members, mode: "once" }];
}

/** Adds to each recipient the mutes that bear on them. */
export function mute({ detail, mutes }: Update, recipients: Routed[]): Muted[] {
  const chosen = ownMutes(mutes);
  const people = peopleWithMutes(mutes);
  return recipients.map((routed) => {
    const { recipient, route: found, unwarned } = routed;
    const concerns = found?.concerns ?? [];
    const muteFor = (address: string, among: Mute[], over: Concern[]): Mute | undefined =>
      silencingMute(among, address, detail, over, unwarned.length > 0);
    const mutesWithin = (address: string, over: Concern[]): Map<string, Mute> =>
      new Map(
        (recipientAt(address).kind === "group" ? people : []).flatMap((person) => {
          const own = muteFor(person, chosen, over);
          return own ? [[person, own] as const] : [];
        }),
      );
    const ownerMutes = [...(found?.owners ?? [])]
      .map(([owner, over]) => [owner, mutesWithin(owner, over)] as const)
      .filter(([, within]) => within.size > 0);
    return {
      ...routed,
      mute: muteFor(recipient.address, mutes, concerns),
      memberMutes: mutesWithin(recipient.address, concerns),
      ownerMutes: new Map(ownerMutes),
    };
  });
}

/** When a mute ends, whatever is still wrong is to be told. */
export function muteEnds({ detail, mutes }: Update, recipients: Muted[]): (Date | undefined)[] {
  if (detail.resolvedAt) return [];
  return recipients.flatMap(({ recipient, earlier, mute: own, memberMutes, ownerMutes }) => [
    (own ?? (earlier?.silenced ? muteOfCause(mutes, recipient.address, detail) : undefined))?.endsAt,
    ...[memberMutes, ...ownerMutes.values()].flatMap((within) =>
      [...within.values()].map(({ endsAt }) => endsAt),
    ),
  ]);
}
