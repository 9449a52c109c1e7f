import type { Actor } from "../../model/permissions.ts";
import { DAY, MINUTE } from "../../model/clock.ts";
import { groupedBy } from "../../model/group-by.ts";
import { isThreatened, type IncidentRights, type News } from "../../model/incident.ts";
import type { Message } from "../../model/message.ts";
import { EVERYONE } from "../../model/subscription.ts";
import { isDirect, recipientAt } from "../../model/recipient.ts";
import { hashOf, type Outgoing } from "../../platform/outbox/enqueue.ts";
import { respondersOf, rightsOf } from "../incidents/rights.ts";
import { muteOfCause, ownMutes, silencingMute } from "./mute.ts";
import type { Notice, Update } from "./notice.ts";
import { concernsOf, deadlinesFor } from "./route.ts";

/** Slack allows about 50 edits a minute in all, so direct messages take small changes only once those have stopped. */
const QUIET_BEFORE_CATCH_UP = 10 * MINUTE;

type Content = Pick<Outgoing, "message" | "variants" | "pings" | "spared" | "members">;

/** How direct messages are to be brought up to date, if at all. Notes the decision in the ledger. */
function directEdits({ detail, ledger, render, now }: Update): Outgoing["priority"] | undefined {
  const { kind, resolvedAt, acknowledgedAt, mutedUntil, note, cause, deadlines } = detail;
  const states = [
    ...new Set(deadlines.map((deadline) => `${deadline.state} ${isThreatened(deadline)}`)),
  ].sort();
  const { alert } = detail;
  if (alert) states.push(`${alert.status === "cleared"} ${alert.liftedBy} ${!!alert.silences}`);
  const gist = hashOf(
    JSON.stringify([kind, resolvedAt, acknowledgedAt, mutedUntil, note, cause, detail.rerunning > 0, states]),
  );
  const content = hashOf(JSON.stringify(render.incidentMessage(detail)));
  if (content !== ledger.content && ledger.content !== undefined)
    ledger.catchUpAt = now + QUIET_BEFORE_CATCH_UP;
  const priority =
    gist !== ledger.gist ? "final" : (ledger.catchUpAt ?? Infinity) <= now ? "progress" : undefined;
  Object.assign(ledger, { gist, content }, priority && { catchUpAt: undefined });
  return priority;
}

/** The owners whom a channel's message names: all but those who have muted it for themselves. */
function ownersNamed({ detail, mutes }: Update, { route }: Notice): string[] {
  const owners = new Set([...detail.owners, ...(route?.owners.keys() ?? [])]);
  return [...owners].filter(
    (owner) => !silencingMute(ownMutes(mutes), owner, detail, route?.owners.get(owner) ?? []),
  );
}

/** A direct message has the buttons that its address may use, and a variant for readers whose groups allow more. */
function directContent(update: Update, notice: Notice, responders: string[]): Content {
  const { detail, settings, mutes } = update;
  const { recipient, route, told } = notice;
  const mute = notice.mute ?? muteOfCause(mutes, EVERYONE, detail);
  const own = deadlinesFor(route?.concerns ?? [], detail.deadlines);
  const rightsAs = (...ids: string[]): IncidentRights => {
    const actor: Actor = { kind: "slack", id: recipient.address, groups: ids, standing: "member" };
    return rightsOf(update, actor, detail.pipeline, responders, mute);
  };
  const messageWith = (rights: IncidentRights): Message =>
    update.render.incidentMessage(detail, { ...rights, mute }, { why: told.why, own });
  const strength = (rights: IncidentRights): number => Object.values(rights).filter(Boolean).length;

  const least = rightsAs();
  const entitled = [...new Set([...settings.admins, ...settings.operators, ...responders])].filter((id) => {
    const { kind } = recipientAt(id);
    return kind === "group" || (kind === "person" && recipient.kind === "group");
  });
  const variants = [...groupedBy(entitled, (id) => JSON.stringify(rightsAs(id))).values()]
    .map((readers) => ({ readers, rights: rightsAs(readers[0]!) }))
    .filter(({ rights }) => strength(rights) > strength(least))
    .sort((a, b) => strength(b.rights) - strength(a.rights))
    .map(({ readers, rights }) => ({ readers, message: messageWith(rights) }));
  const except = Object.entries(told.mutedMembers ?? {}).flatMap(([id, hasMessage]) =>
    hasMessage ? [] : id,
  );
  const members = route ? { except } : { only: [] };
  return {
    message: messageWith(least),
    ...(variants.length > 0 && { variants }),
    ...(recipient.kind === "group" && { members }),
  };
}

function channelContent(update: Update, notice: Notice): Content {
  const { detail, mutes } = update;
  const mute = notice.mute ?? muteOfCause(mutes, EVERYONE, detail);
  const message = update.render.incidentMessage(detail, { mute }, { owners: ownersNamed(update, notice) });
  return { message, pings: notice.told.pings ?? [], spared: notice.told.spared };
}

/** The replies that tell a recipient their news. A first message says it all, so it has none. */
function repliesTo(update: Update, notice: Notice): Outgoing[] {
  const { detail, ledger, catalog, sequence } = update;
  const { recipient, route, earlier, news, told, pings } = notice;
  const reply = (to: string, items: News[], content: Content = {}, owners: string[] = []): Outgoing => {
    const threadOf = `incident:${detail.id}:${to}`;
    const message = update.render.newsMessage(detail, items, owners);
    const priority = urgencyOf(update, notice);
    return { key: `${threadOf}:${sequence}`, to, threadOf, message, priority, mode: "once", ...content };
  };
  const { address } = recipient;

  if (recipient.kind === "channel") {
    if (!earlier || news.length === 0) return [];
    const late = news
      .flatMap((item) => (item.kind === "missed" ? item.deadlines : []))
      .flatMap(({ pipeline }) => catalog.pipelines.get(pipeline)?.owners ?? []);
    const concerned = new Set([...(detail.resolvedAt ? [] : detail.owners), ...late, ...pings]);
    const owners = ownersNamed(update, notice).filter((id) => concerned.has(id) && route?.owners.has(id));
    return [reply(address, news, { pings, spared: notice.spared }, owners)];
  }

  // A personal mute does not stop an escalation.
  const except = update.escalatingTo.includes(address) ? [] : Object.keys(told.mutedMembers ?? {});
  if (news.length === 0) {
    const unmuted = Object.entries(earlier?.mutedMembers ?? {})
      .filter(([person, hadMessage]) => hadMessage && route && !notice.mute && !except.includes(person))
      .map(([person]) => person);
    return unmuted.length > 0 ? [reply(address, [{ kind: "unmuted" }], { members: { only: unmuted } })] : [];
  }
  if (earlier) return [reply(address, news, recipient.kind === "group" ? { members: { except } } : {})];

  // Whoever has the message already, themselves or through another group, would see only an edit.
  const others = groupedBy(Object.keys(ledger.told), (other) => recipientAt(other).kind);
  const groups = others.get("group") ?? [];
  if (recipient.kind === "person") {
    return groups
      .filter((group) => ledger.told[group]!.mutedMembers?.[address] !== false)
      .map((group) => reply(group, news, { members: { only: [address] } }))
      .map((item) => ({ ...item, key: `${item.key}:${address}` }));
  }
  const only = [...groups, ...(others.get("person") ?? [])];
  return only.length > 0 ? [reply(address, news, { members: { only, except } })] : [];
}

/** Those whom a group's mention left out have no message to reply under, so the end of their mute is told directly. */
function remindersOf({ detail, render, sequence }: Update, notices: Notice[]): Outgoing[] {
  if (detail.resolvedAt) return [];
  const except = notices
    .filter(({ recipient, route, memberMutes }) => route && isDirect(recipient) && memberMutes.size === 0)
    .map(({ recipient }) => recipient.address);
  // A channel that is muted, or has news, mentions the group itself when there is something to say.
  const quiet = notices.filter(({ route, mute, pings }) => route && !mute && pings.length === 0);
  return quiet.flatMap(({ earlier, told }) =>
    Object.entries(earlier?.mutedOwners ?? {}).flatMap(([group, people]): Outgoing | [] => {
      const only = people.filter((person) => !told.mutedOwners?.[group]?.includes(person));
      if (only.length === 0) return [];
      const key = `incident:${detail.id}:${group}:unmuted:${sequence}`;
      const message = render.reminderMessage(detail);
      return { key, to: group, message, priority: "normal", mode: "once", members: { only, except } };
    }),
  );
}

/** Channels and escalations go first, so that one incident's hundreds of direct messages do not delay the next. */
function urgencyOf({ escalatingTo }: Update, { recipient }: Notice): Outgoing["priority"] {
  return recipient.kind === "channel" || escalatingTo.includes(recipient.address) ? "alert" : "normal";
}

/** The Slack messages, edits and replies that these notices come to. */
export function renderSlack(update: Update, all: Notice[]): Outgoing[] {
  const { detail, catalog, now } = update;
  const edits = directEdits(update);
  // The outbox forgets old messages, and a late correction must not post them anew.
  const isOld = detail.resolvedAt && now - detail.resolvedAt.getTime() > DAY;
  const responders = respondersOf(update, concernsOf(detail, catalog));
  const notices = all.filter(({ recipient }) => recipient.kind === "channel" || isDirect(recipient));
  const messages = notices.flatMap((notice): Outgoing[] => {
    const { recipient, earlier, told } = notice;
    const inChannel = recipient.kind === "channel";
    const muteChanged =
      JSON.stringify([told.shownMute, told.mutedMembers]) !==
      JSON.stringify([earlier?.shownMute, earlier?.mutedMembers]);
    const edit = muteChanged ? "final" : edits;
    const channelEdit = edit === "final" ? "alert" : "progress";
    const priority = !earlier ? urgencyOf(update, notice) : inChannel ? channelEdit : edit;
    const replies = repliesTo(update, notice);
    if (!priority) return replies;
    const content = inChannel ? channelContent(update, notice) : directContent(update, notice, responders);
    const key = `incident:${detail.id}:${recipient.address}`;
    const mode = earlier && isOld ? "edit" : undefined;
    return [{ key, to: recipient.address, priority, mode, ...content }, ...replies];
  });
  return [...messages, ...remindersOf(update, notices)];
}
