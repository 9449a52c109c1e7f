import { hash, randomBytes } from "node:crypto";
import { DAY, later, MINUTE } from "../../model/clock.ts";
import { Refusal } from "../../model/errors.ts";
import { type Actor, actorKey, authorize, isAllowed } from "../../model/permissions.ts";
import { slackIsOn } from "../../platform/slack/client.ts";
import { directoryOf } from "../../platform/slack/directory.ts";
import { recordAudit } from "../../scheduler/tables/audit.ts";
import type { Services } from "../../services.ts";
import { ENVIRONMENT_TOKEN } from "../access/credentials.ts";
import { allTokens } from "../tables/api-tokens.ts";
import { findPass, insertPass, takePass } from "../tables/console-passes.ts";

export const LINK_LASTS = 10 * MINUTE;
export const SESSION_LASTS = 14 * DAY;

/** A pass made with SIGNALBOX_API_TOKEN is hashed together with it, and so ends when that token changes. */
function hashesOf({ env }: Services, secret: string): [plain: string, withToken: string] {
  return [hash("sha256", secret), hash("sha256", `${secret} ${env.SIGNALBOX_API_TOKEN?.trim()}`)];
}

async function issue(services: Services, actor: Actor, kind: "link" | "session"): Promise<string> {
  const secret = randomBytes(32).toString("base64url");
  const [plain, withToken] = hashesOf(services, secret);
  const now = services.clock.now();
  const pass = {
    hash: actor.kind === "token" && actor.id === ENVIRONMENT_TOKEN ? withToken : plain,
    kind,
    actor: actorKey(actor),
    expiresAt: later(now, kind === "link" ? LINK_LASTS : SESSION_LASTS),
  };
  await insertPass(services.db, pass, now);
  return secret;
}

/** The holder of a pass as they are now. Undefined once they may no longer look. */
async function holderOf(services: Services, key: string | undefined): Promise<Actor | undefined> {
  const [kind, id = ""] = key?.split(":") ?? [];
  if (kind === "slack" && slackIsOn(services)) {
    const directory = directoryOf(services);
    const actor = await directory.actor(id);
    // A deactivated account may still be listed as an admin or an owner.
    if (await directory.hasLeft(id)) return undefined;
    return isAllowed(services.project.settings, actor, { kind: "read" }) ? actor : undefined;
  }
  if (kind !== "token") return undefined;
  if (id !== ENVIRONMENT_TOKEN) {
    const token = (await allTokens(services.db)).find(({ name }) => name === id);
    if (!token || token.revokedAt || (token.expiresAt && token.expiresAt <= services.clock.now()))
      return undefined;
  }
  return { kind, id, scopes: ["read"] };
}

/** The secret is in the fragment, which no browser, proxy or link scanner sends to a server. */
export async function signInPath(services: Services, actor: Actor): Promise<string> {
  authorize(services.project.settings, actor, { kind: "read" });
  return `/console/sign-in#${await issue(services, actor, "link")}`;
}

/** Gives the secret for the cookie. */
export async function startSession(services: Services, actor: Actor): Promise<string> {
  authorize(services.project.settings, actor, { kind: "read" });
  await recordAudit(services.db, [
    { at: services.clock.now(), actor, action: "sign-in", subject: "console" },
  ]);
  return issue(services, actor, "session");
}

/** Uses the link up. */
export async function signIn(services: Services, secret: string): Promise<string> {
  const [link] = await takePass(services.db, "link", hashesOf(services, secret), services.clock.now());
  const actor = await holderOf(services, link?.actor);
  if (!actor) throw new Refusal("forbidden", "This link has been used or has expired. Ask for a new one.");
  return startSession(services, actor);
}

export async function signedIn(services: Services, secret: string): Promise<Actor | undefined> {
  const [session] = await findPass(services.db, "session", hashesOf(services, secret), services.clock.now());
  return holderOf(services, session?.actor);
}

export async function signOut(services: Services, secret: string): Promise<void> {
  await takePass(services.db, "session", hashesOf(services, secret), services.clock.now());
}
