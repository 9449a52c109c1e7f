import { earliest } from "../model/clock.ts";
import type { IncidentDetail } from "../model/incident.ts";
import { EVERYONE, type Mute } from "../model/subscription.ts";
import type { Concern } from "./audience.ts";
import { muteOf } from "./subscriptions.ts";

type Cause = Pick<IncidentDetail, "id" | "pipeline" | "team" | "partitions">;

/** A cause is muted only while each of its partitions is. */
export function causeMutedUntil(recipient: string, cause: Cause, mutes: Mute[]): Date | undefined {
  const partitions = cause.partitions.length > 0 ? cause.partitions : [""];
  return firstEnd(
    partitions.map((partition) => muteOf(mutes, recipient, { ...cause, partition }, cause.id)?.endsAt),
  );
}

/** Undefined unless all of them are muted. */
function firstEnd(ends: (Date | undefined)[]): Date | undefined {
  return ends.every(Boolean) ? earliest(ends) : undefined;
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
  const inherited = causeMutedUntil(recipient, detail, mutes);
  const chosen = mutes.filter((mute) => mute.recipient !== EVERYONE);
  const inheritedByChoice = owed ? causeMutedUntil(recipient, detail, chosen) : undefined;
  return firstEnd(
    concerns.map((concern) => {
      const warns = owed && concern.role === "at-risk" && concern.pipeline !== detail.pipeline;
      if (warns) return muteOf(mutes, recipient, concern)?.endsAt ?? inheritedByChoice;
      const own = muteOf(mutes, recipient, concern, detail.id)?.endsAt;
      return own ?? (concern.role === "missed" ? undefined : inherited);
    }),
  );
}
