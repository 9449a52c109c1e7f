import type { IncidentDetail } from "../model/incident.ts";
import { EVERYONE, type Mute } from "../model/subscription.ts";
import type { Concern } from "./audience.ts";
import { muteOf } from "./subscriptions.ts";

function muteOfCause(recipient: string, detail: IncidentDetail, mutes: Mute[]): Mute | undefined {
  const partitions = detail.partitions.length > 0 ? detail.partitions : [""];
  const found = partitions.map((partition) => muteOf(mutes, recipient, { ...detail, partition }, detail.id));
  return found.every(Boolean) ? found[0] : undefined;
}

export function causeMutedUntil(recipient: string, detail: IncidentDetail, mutes: Mute[]): Date | undefined {
  return muteOfCause(recipient, detail, mutes)?.endsAt;
}

/**
 * When the recipient may hear of the incident again, if they are muted. Muting a cause mutes what it holds up too,
 * but not another pipeline's missed deadline. Nor can muting it for everyone take from them a warning that is `owed`.
 */
export function silencedUntil(
  recipient: string,
  concerns: Concern[],
  detail: IncidentDetail,
  mutes: Mute[],
  owed: boolean,
): Date | undefined {
  if (mutes.length === 0) return undefined;
  const inherited = muteOfCause(recipient, detail, mutes);
  const chosen = mutes.filter((mute) => mute.recipient !== EVERYONE);
  const inheritedByChoice = owed ? muteOfCause(recipient, detail, chosen) : undefined;
  let until: Date | undefined;
  for (const concern of concerns) {
    const warns = owed && concern.role === "at-risk" && concern.pipeline !== detail.pipeline;
    const mute = warns
      ? (muteOf(mutes, recipient, concern) ?? inheritedByChoice)
      : (muteOf(mutes, recipient, concern, detail.id) ?? (concern.role === "missed" ? undefined : inherited));
    if (!mute) return undefined;
    if (!until || mute.endsAt < until) until = mute.endsAt;
  }
  return until;
}
