import type { News } from "../../model/incident.ts";
import { isDirect, recipientAt } from "../../model/recipient.ts";
import type { Told, Muted, Notice, Update } from "./notice.ts";
import { muteOfCause, silencingMute } from "./mute.ts";
import type { Concern, AlertRoute } from "./route.ts";

/** A channel gets all news. A person gets only bad news that concerns them. */
function isNewsTo({ recipient, concerns, responsible }: AlertRoute, news: News): boolean {
  if (recipient.kind === "channel") return true;
  switch (news.kind) {
    case "escalated":
      return news.to.includes(recipient.address);
    case "resolved":
    case "cleared":
      return !isDirect(recipient);
    case "rerun-failed":
      return responsible;
    case "missed": {
      const late = new Set(news.deadlines.map(({ pipeline }) => pipeline));
      return concerns.some(({ role, pipeline }) => role === "missed" && late.has(pipeline));
    }
    default:
      return concerns.some(({ role }) => role === (news.kind === "reopened" ? "held" : "cause"));
  }
}

function mutedMembersOf(
  { detail, escalatingTo }: Update,
  { recipient, memberMutes, earlier }: Muted,
): Told["mutedMembers"] {
  const before = earlier?.mutedMembers ?? {};
  const escalated = escalatingTo.includes(recipient.address);
  const now = [...memberMutes.keys()].map((person) => [person, escalated || (before[person] ?? !!earlier)]);
  // After the incident is resolved, keep those whose mute has ended, so that they are not told of it then.
  const members = { ...(detail.resolvedAt && before), ...Object.fromEntries(now) };
  return Object.keys(members).length > 0 ? members : undefined;
}

/** What is left to tell one recipient. Undefined while they are to get no message at all. */
function noticeFor(update: Update, muted: Muted): Notice | undefined {
  const { detail, mutes } = update;
  const { recipient, route, earlier, unwarned, mute } = muted;
  const escalated = update.escalatingTo.includes(recipient.address);
  const hears = route !== undefined && (escalated || !mute);
  const news = hears ? update.news.filter((item) => isNewsTo(route, item)) : [];
  const atRisk = hears ? unwarned.filter(({ state }) => state === "open") : [];
  if (atRisk.length > 0) news.push({ kind: "at-risk", deadlines: atRisk });
  const isOldStory = detail.resolvedAt && !update.first && !news.some((item) => "deadlines" in item);
  if (!earlier && (!hears || isOldStory)) return undefined;

  // A dependant's deadline can get through a mute that is still on.
  const wasSilenced = route && earlier?.silenced;
  const silenced = !!route && !!(mute ?? (wasSilenced && muteOfCause(mutes, recipient.address, detail)));
  if (wasSilenced && !silenced && !detail.resolvedAt && !escalated) news.unshift({ kind: "unmuted" });
  const told: Told = {
    ...earlier,
    why: earlier ? earlier.why : route?.why,
    concern: route?.concerns[0] ?? earlier?.concern,
    silenced: silenced || undefined,
    warned: earlier?.warned || (hears && unwarned.length > 0) || undefined,
    shownMute: mute && `${mute.id} ${+mute.endsAt}`,
    mutedMembers: mutedMembersOf(update, muted),
    mutedOwners:
      muted.ownerMutes.size > 0
        ? Object.fromEntries([...muted.ownerMutes].map(([group, within]) => [group, [...within.keys()]]))
        : undefined,
  };
  return { ...muted, news, told, pings: [] };
}

/** Whether a channel's message or reply has something for an owner with these concerns. */
function isForOwner({ detail, ledger }: Update, notice: Notice, owner: string, concerns: Concern[]): boolean {
  const open = !detail.resolvedAt;
  const ownsCause = open && concerns.some(({ role }) => role === "cause");
  // An owner who has a direct message already knows, even if the channel is only now told.
  const isBehind = open && !ledger.told[owner];
  if (!notice.earlier && isBehind) return true;
  return notice.news.some((item) => {
    if (item.kind === "unmuted") return isBehind;
    if (!("deadlines" in item)) return ownsCause && item.kind !== "escalated" && item.kind !== "cleared";
    // In a channel that joins late, the warning pings nobody: the owners have had it elsewhere.
    if (item.kind === "at-risk" && (!open || !notice.earlier)) return false;
    return ownsCause || item.deadlines.some((late) => concerns.some((own) => own.pipeline === late.pipeline));
  });
}

/** Whom each group's mention is to leave out: those who are pinged elsewhere, and those who have muted it. */
function sparedBy({ pings, told }: Notice, elsewhere: string[]): Told["spared"] {
  const spared = pings
    .filter((owner) => recipientAt(owner).kind === "group")
    .map((group): [string, string[]] => [group, [...elsewhere, ...(told.mutedOwners?.[group] ?? [])]])
    .filter(([, people]) => people.length > 0);
  return spared.length > 0 ? Object.fromEntries(spared) : undefined;
}

/** Drops what each recipient has heard already, and gives each owner one ping: a direct message, or else one mention. */
export function deduplicate(update: Update, recipients: Muted[]): Notice[] {
  const notices = recipients.flatMap((muted) => noticeFor(update, muted) ?? []);
  const loud = notices.filter(({ earlier, news }) => !earlier || news.length > 0);
  const pinged = new Set(loud.map(({ recipient }) => recipient.address));
  // Some of these groups' members hear nothing through them, and may still want another group's mention.
  const partlyMuted = new Set(
    notices.flatMap(({ recipient, memberMutes, ownerMutes }) =>
      memberMutes.size > 0 ? [recipient.address] : [...ownerMutes.keys()],
    ),
  );
  for (const notice of loud) {
    if (!notice.route?.owners.size) continue;
    const elsewhere = [...pinged].filter(
      (address) => isDirect(recipientAt(address)) && !partlyMuted.has(address),
    );
    for (const [owner, concerns] of notice.route.owners) {
      if (pinged.has(owner) || !isForOwner(update, notice, owner, concerns)) continue;
      const isWarning = notice.news.some(({ kind }) => kind === "at-risk");
      if (silencingMute(update.mutes, owner, update.detail, concerns, isWarning)) continue;
      pinged.add(owner);
      notice.pings.push(owner);
    }
    notice.spared = sparedBy(notice, elsewhere);
    if (!notice.earlier && notice.pings.length > 0)
      Object.assign(notice.told, { pings: notice.pings, spared: notice.spared });
  }
  return notices;
}
