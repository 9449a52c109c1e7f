import type { ConversationsListResponse, UsersListResponse, WebClient } from "@slack/web-api";
import { MINUTE } from "../../model/clock.ts";
import { foldName } from "../../model/slack-names.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import { type Failure, failureOf } from "./failures.ts";

type Member = NonNullable<UsersListResponse["members"]>[number];
type Channel = NonNullable<ConversationsListResponse["channels"]>[number];
type Group = { id?: string; handle?: string };
type Page<Item> = [items: Item[] | undefined, next: string | undefined];

/** Whom a name means today; or why it means nobody; or why Slack would not say. */
export type Answer = { id: string } | { problem: string } | { failure: Failure };

/** The page size that Slack recommends. */
const PAGE = 200;
const RESUMABLE_FOR = 10 * MINUTE;
const NO_GROUPS = /^(plan_upgrade_required|paid_teams_only)$/;

/** Slack gives some 20 pages a minute, so a large workspace is read over several tries, each going on from the last. */
class Listing<Item> {
  readonly #page: (cursor: { cursor?: string }) => Promise<Page<Item>>;
  #begun: { items: Item[]; cursor: string; at: number } | undefined;

  constructor(page: (cursor: { cursor?: string }) => Promise<Page<Item>>) {
    this.#page = page;
  }

  async all(): Promise<Item[]> {
    const begun = this.#begun && performance.now() - this.#begun.at < RESUMABLE_FOR ? this.#begun : undefined;
    this.#begun = undefined;
    const items = begun?.items ?? [];
    let cursor = begun?.cursor;
    do {
      const [found = [], next] = await this.#page(cursor ? { cursor } : {}).catch((error: unknown) => {
        if (cursor && failureOf(error).kind === "limited")
          this.#begun = { items, cursor, at: performance.now() };
        throw error;
      });
      items.push(...found);
      cursor = next;
    } while (cursor);
    return items;
  }
}

function once<Value>(work: () => Promise<Value>): () => Promise<Value> {
  let result: Promise<Value> | undefined;
  return () => (result ??= work());
}

/** What Slack shows after the @, and the account's old-style user name. Neither is unique to one person. */
function handlesOf({ name, real_name, profile }: Member): string[] {
  return [profile?.display_name || real_name, name].flatMap((handle) =>
    handle ? `@${foldName(handle)}` : [],
  );
}

function whoHas(handle: string, members: Member[], groups: Group[]): Answer {
  const humans = members.filter(({ is_bot }) => !is_bot);
  const groupHandle = (group: Group): string => `@${foldName(group.handle ?? "")}`;
  const people = humans.filter((member) => handlesOf(member).includes(handle));
  const active = people.filter(({ deleted }) => !deleted);
  const ids = [
    ...new Set([...groups.filter((group) => groupHandle(group) === handle), ...active].map(({ id }) => id!)),
  ];
  if (ids.length > 1)
    return {
      problem: `${handle} could be any of ${ids.slice(0, 5).join(", ")}. Write an email address or the id.`,
    };
  // A guest chooses their own display name too.
  if (active[0]?.is_restricted || active[0]?.is_ultra_restricted)
    return { problem: `${handle} is a guest (${ids[0]}). Write their email address or id.` };
  if (ids[0]) return { id: ids[0] };
  if (people.length > 0) return { problem: `${handle} has been deactivated in Slack.` };
  const known = [...groups.map(groupHandle), ...humans.filter(({ deleted }) => !deleted).flatMap(handlesOf)];
  return { problem: `Slack has no person or group ${handle}.${didYouMean(handle, known)}` };
}

function channelNamed(name: string, channels: Channel[]): Answer {
  const nameOf = (channel: Channel): string => `#${foldName(channel.name ?? "")}`;
  const found = channels.find((channel) => nameOf(channel) === name);
  if (found) return found.is_archived ? { problem: `${name} is archived.` } : { id: found.id! };
  const hint = didYouMean(name, channels.map(nameOf));
  return { problem: `Slack shows no channel ${name}.${hint} If it is private, invite Signalbox to it.` };
}

/** Asks Slack whom names mean today. It remembers no answer. */
export class NameLookup {
  readonly #client: WebClient;
  readonly #members: Listing<Member>;
  readonly #channels: Listing<Channel>;

  constructor(client: WebClient) {
    this.#client = client;
    this.#members = new Listing(async (cursor) => {
      const page = await client.users.list({ limit: PAGE, ...cursor });
      return [page.members, page.response_metadata?.next_cursor];
    });
    this.#channels = new Listing(async (cursor) => {
      const page = await client.conversations.list({
        limit: PAGE,
        types: "public_channel,private_channel",
        ...cursor,
      });
      return [page.channels, page.response_metadata?.next_cursor];
    });
  }

  /** Fills `answers` as they come. Each list is read at most once, however many names need it. */
  async lookUp(names: Iterable<string>, answers = new Map<string, Answer>()): Promise<Map<string, Answer>> {
    const [members, channels] = [once(() => this.#members.all()), once(() => this.#channels.all())];
    const groups = once(() => this.#groups());
    let emailsRefused: unknown;
    const answer = async (name: string): Promise<Answer> => {
      if (name.startsWith("#")) return channelNamed(name, await channels());
      if (name.startsWith("@")) return whoHas(name, ...(await Promise.all([members(), groups()])));
      if (!name.includes("@")) {
        const exists = (await (name.startsWith("S") ? groups() : members())).some(({ id }) => id === name);
        return exists
          ? { id: name }
          : { problem: `${name} is no id in Slack. Write an email address or @handle.` };
      }
      if (emailsRefused) throw emailsRefused;
      return this.#byEmail(name).catch((error: unknown) => Promise.reject((emailsRefused = error)));
    };
    for (const name of names)
      answers.set(name, await answer(name).catch((error: unknown) => ({ failure: failureOf(error) })));
    return answers;
  }

  async #byEmail(email: string): Promise<Answer> {
    try {
      const { user } = await this.#client.users.lookupByEmail({ email });
      if (user?.id && !user.deleted) return { id: user.id };
    } catch (error) {
      if (failureOf(error).reason !== "users_not_found") throw error;
    }
    return { problem: `No active member of the Slack workspace has the address ${email}.` };
  }

  async #groups(): Promise<Group[]> {
    try {
      return (await this.#client.usergroups.list({})).usergroups ?? [];
    } catch (error) {
      if (NO_GROUPS.test(failureOf(error).reason)) return [];
      throw error;
    }
  }
}
