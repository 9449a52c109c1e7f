import { Refusal } from "./errors.ts";
import { type PartitionSet, partitionWord } from "./partition.ts";
import type { Pipeline } from "./pipeline.ts";
import { projectOf } from "./release.ts";
import type { Settings } from "./settings.ts";

/** `read`, `run`, `deploy`, `alerts`, `admin`, or an extension's. */
export type TokenScope = string;

/** Who is asking. Every operation checks it, and every change is audited under it. */
export type Actor =
  | {
      kind: "slack";
      id: string;
      /** The user groups the person is in, of those that settings and pipelines name. */
      groups: string[];
      standing: "member" | "guest" | "outsider";
      /** Whether some pipeline lists them as an owner, which lets even a guest look. */
      isOwner?: boolean;
    }
  | {
      kind: "token";
      id: string;
      scopes: TokenScope[];
      /** It may change only this one. */ project?: string | null;
    }
  | { kind: "system"; id: string };

export const SYSTEM: Actor = { kind: "system", id: "signalbox" };

/** How an actor is stored: `slack:U123`, `token:deploy` or `system:signalbox`. */
export function actorKey(actor: Actor): string {
  return `${actor.kind}:${actor.id}`;
}

export type Action =
  | { kind: "read" }
  | { kind: "subscribe" }
  | { kind: "run"; pipeline: Pick<Pipeline, "name" | "owners" | "project"> }
  /** Also a rollback. `owners` are those of the project's pipelines. */
  | { kind: "deploy"; project: string; owners: string[] }
  /** Pools and events. */
  | { kind: "operate" }
  /** With no extension that guards them, the same as `operate`. */
  | { kind: "partitions" }
  /** Sending an outside alert. */
  | { kind: "alerts" }
  | { kind: "admin" };

export function scopesWith(set: PartitionSet | undefined): TokenScope[] {
  return ["read", "run", "deploy", "alerts", ...(set ? [set.scope] : []), "admin"];
}

function scopeNeeded({ partitionSet }: Settings, { kind }: Action): TokenScope {
  if (kind === "read" || kind === "admin" || kind === "deploy" || kind === "alerts") return kind;
  return kind === "partitions" && partitionSet ? partitionSet.scope : "run";
}

const MOST_HELPERS_NAMED = 6;

export function isAllowed(settings: Settings, actor: Actor, asked: Action): boolean {
  if (actor.kind === "system") return true;
  const action = effective(settings, asked);
  const looks = action.kind === "read" || action.kind === "subscribe";
  if (actor.kind === "token") {
    if (isOutsideProject(actor, action)) return false;
    return (
      // A token that only sends alerts is kept by another system, which has no need to see runs and logs.
      (action.kind === "read" && actor.scopes.join() !== "alerts") ||
      actor.scopes.includes("admin") ||
      actor.scopes.includes(scopeNeeded(settings, action))
    );
  }
  if (looks && (actor.standing === "member" || actor.isOwner || isListed(actor, settings.viewers)))
    return true;
  return isListed(actor, entitled(settings, action));
}

/** Refuses with who can help. People and groups are named by their bare ids, which Slack's replies turn into mentions. */
export function authorize(settings: Settings, actor: Actor, asked: Action): void {
  if (isAllowed(settings, actor, asked)) return;
  const action = effective(settings, asked);
  if (actor.kind === "token" && isOutsideProject(actor, action)) {
    throw new Refusal(
      "forbidden",
      `The token "${actor.id}" can change only the project ${actor.project} and its pipelines.`,
    );
  }
  if (actor.kind === "token") {
    throw new Refusal(
      "forbidden",
      `The token "${actor.id}" lacks the "${scopeNeeded(settings, action)}" scope. An admin can make one that has it with "signalbox tokens create".`,
    );
  }
  const looks = action.kind === "read" || action.kind === "subscribe";
  const helpers = [...new Set(looks ? settings.admins : entitled(settings, action))];
  const help =
    helpers.length > 0
      ? `Ask ${helpers.slice(0, MOST_HELPERS_NAMED).join(" or ")}.`
      : `Nobody is listed yet: add a Slack id, such as your own (${actor.id}), to "admins" in signalbox.yml.`;
  throw new Refusal("forbidden", `${ruleFor(action)} ${help}`);
}

/** Events, pools and partitions reach every project, so a project's token may not change them. */
function isOutsideProject({ project }: Actor & { kind: "token" }, action: Action): boolean {
  if (!project || action.kind === "read") return false;
  if (action.kind === "run") return projectOf(action.pipeline) !== project;
  return action.kind !== "deploy" || action.project !== project;
}

function effective({ partitionSet }: Settings, action: Action): Action {
  return action.kind === "run" && partitionSet?.pipelines.includes(action.pipeline.name)
    ? { kind: "partitions" }
    : action;
}

/** Closest to the work first, which is also the order in which to ask them. */
function entitled(settings: Settings, action: Action): string[] {
  if (action.kind === "admin") return settings.admins;
  return [
    ...(action.kind === "run" ? action.pipeline.owners : []),
    ...(action.kind === "deploy" ? action.owners : []),
    ...settings.operators,
    ...settings.admins,
  ];
}

export function isListed(actor: Actor, ids: string[]): boolean {
  return actor.kind === "slack" && ids.some((id) => id === actor.id || actor.groups.includes(id));
}

function ruleFor(action: Action): string {
  switch (action.kind) {
    case "read":
    case "subscribe":
      return `Guests and members of other workspaces can use Signalbox only once they are listed under "viewers".`;
    case "run":
      return `Only its owners, operators and admins can change ${action.pipeline.name}.`;
    case "deploy":
      return `Only the owners of its pipelines, operators and admins can roll back ${action.project}.`;
    case "operate":
    case "alerts":
      return "Only operators and admins can do that.";
    case "partitions":
      return `Only operators and admins can change ${partitionWord()}s.`;
    case "admin":
      return "Only admins can do that.";
  }
}
