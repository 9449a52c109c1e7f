import type { WebClient } from "@slack/web-api";
import type { Actor } from "../../model/permissions.ts";
import { MINUTE } from "../../model/clock.ts";
import { Refusal } from "../../model/errors.ts";
import { isChannelId } from "../../model/subscription.ts";
import type { TaskDefinition } from "../../model/pipeline.ts";
import type { Services } from "../../services.ts";
import { slackClient } from "./client.ts";
import { failureOf } from "./failures.ts";
import { peopleIn } from "../../model/slack-names.ts";

interface Person {
  name: string;
  timezone: string;
  standing: "member" | "guest" | "outsider";
  deactivated: boolean;
}

/** Someone taken out of a user group keeps its rights for at most this long. */
const FRESH_FOR = 5 * MINUTE;
/** Slack allows 20 group look-ups a minute. An answer up to this old stands in when it refuses one. */
const USABLE_FOR = 60 * MINUTE;

/** More than these are read in one call, which returns every group of the workspace. */
const FEW_GROUPS = 5;

const directories = new WeakMap<Services, Directory>();

export function directoryOf(services: Services): Directory {
  if (!directories.has(services)) directories.set(services, new Directory(services));
  return directories.get(services)!;
}

export function isGroupId(id: string): boolean {
  return id.startsWith("S");
}

function approversOf({ job }: TaskDefinition): string[] {
  return job.type === "approval" ? [(job.settings as { approvers: string | string[] }).approvers].flat() : [];
}

/** Who people are, by asking Slack. It never reads the database, so a modal can open while that is slow. */
class Directory {
  readonly #services: Services;
  readonly #known = new Map<string, { value: unknown; at: number }>();
  readonly #asking = new Map<string, Promise<unknown>>();

  constructor(services: Services) {
    this.#services = services;
  }

  person(id: string): Promise<Person> {
    return this.#cached(id, async (client) => {
      const [home, { user = {} }] = await Promise.all([
        this.#cached("workspace", () => client.auth.test()),
        client.users.info({ user: id }),
      ]);
      const sameOrganisation =
        home.enterprise_id && user.enterprise_user?.enterprise_id === home.enterprise_id;
      const inside =
        (user.team_id === home.team_id || sameOrganisation) && !user.deleted && !user.is_stranger;
      const guest = user.is_restricted || user.is_ultra_restricted;
      return {
        name: user.profile?.display_name || user.real_name || user.name || id,
        timezone: user.tz || this.#services.project.settings.digest.timezone,
        standing: inside ? (guest ? "guest" : "member") : "outsider",
        deactivated: user.deleted ?? false,
      };
    });
  }

  /** Their account is deactivated, or Slack no longer knows it. */
  hasLeft(id: string): Promise<boolean> {
    return this.person(id).then(
      ({ deactivated }) => deactivated,
      () => true,
    );
  }

  /** The id by which people mention Signalbox. */
  async botId(): Promise<string> {
    return (await this.#cached("workspace", (client) => client.auth.test())).user_id!;
  }

  async membersOf(group: string): Promise<string[]> {
    const listed = await this.#cached(group, (client) => client.usergroups.users.list({ usergroup: group }));
    return listed.users ?? [];
  }

  /** A private channel without the bot is unknown to it. Only a yes is remembered, so an invitation counts at once. */
  async canPostIn(id: string): Promise<boolean> {
    if (!isChannelId(id)) return true;
    return this.#cached(id, (client) => client.conversations.info({ channel: id })).then(
      () => true,
      (error: unknown) => failureOf(error).reason !== "channel_not_found",
    );
  }

  /** A group that cannot be read grants nothing. */
  async actor(id: string): Promise<Actor> {
    const { settings } = this.#services.project;
    const catalog = this.#services.engine.lastCatalog;
    const pipelines = [...(catalog?.pipelines.values() ?? [])];
    const named = [
      settings.admins,
      settings.operators,
      settings.viewers,
      ...pipelines.map(({ owners, alerts }) => [...owners, ...alerts.escalate.flatMap((step) => step.to)]),
      peopleIn(
        pipelines.flatMap(({ tasks }) =>
          tasks.flatMap((task) => [...approversOf(task), ...(task.owners ?? [])]),
        ),
        catalog?.slackIds ?? new Map(),
      ),
    ];
    const groups = [...new Set(named.flat())].filter(isGroupId);
    const read = (group: string): Promise<string[]> =>
      (groups.length > FEW_GROUPS ? this.#fromAllGroups(group) : this.membersOf(group)).catch(() => []);
    const [standing, members] = await Promise.all([this.#standing(id), Promise.all(groups.map(read))]);
    const own = groups.filter((_, index) => members[index]!.includes(id));
    const isOwner = pipelines.some(({ owners }) => [id, ...own].some((one) => owners.includes(one)));
    return { kind: "slack", id, standing, groups: own, isOwner };
  }

  async #fromAllGroups(group: string): Promise<string[]> {
    const members = await this.#cached("all groups", async (client) => {
      const { usergroups = [] } = await client.usergroups.list({ include_users: true });
      return new Map(usergroups.map(({ id, users = [] }) => [id, users]));
    });
    return members.get(group) ?? [];
  }

  async #standing(id: string): Promise<Person["standing"]> {
    try {
      return (await this.person(id)).standing;
    } catch (error) {
      const { kind, reason } = failureOf(error);
      if (kind === "destination") return "outsider";
      throw new Refusal("unavailable", `Slack would not say who you are (${reason}). Try again shortly.`);
    }
  }

  async #cached<Value>(key: string, ask: (client: WebClient) => Promise<Value>): Promise<Value> {
    const now = this.#services.clock.now().getTime();
    const known = this.#known.get(key);
    if (known && now - known.at < FRESH_FOR) return known.value as Value;
    if (!this.#asking.has(key)) this.#asking.set(key, slackClient(this.#services).then(ask));
    try {
      const value = await this.#asking.get(key);
      this.#known.set(key, { value, at: now });
      return value as Value;
    } catch (error) {
      const passing = ["limited", "unsure"].includes(failureOf(error).kind);
      if (passing && known && now - known.at < USABLE_FOR) return known.value as Value;
      throw error;
    } finally {
      this.#asking.delete(key);
    }
  }
}
