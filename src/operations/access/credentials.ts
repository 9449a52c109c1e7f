import { hash, randomBytes } from "node:crypto";
import { type Actor, actorKey, authorize, type TokenScope } from "../../model/permissions.ts";
import { later, MINUTE } from "../../model/clock.ts";
import type { Services } from "../../services.ts";
import * as field from "../../definitions/schemas/fields.ts";
import { recordAudit } from "../../scheduler/tables/audit.ts";
import { Refusal } from "../../model/errors.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import {
  allTokens,
  type ApiToken,
  insertToken,
  markRevoked,
  markUsed,
  validToken,
} from "../tables/api-tokens.ts";
import { forgetOtherKeys } from "../../platform/tables/key-checks.ts";
import { rotateSecrets, type Rotation } from "../../platform/tables/secrets.ts";

/** The name under which SIGNALBOX_API_TOKEN is audited. */
export const ENVIRONMENT_TOKEN = "environment";

const PREFIX = "sbx_";

/** Tokens are random and long, so a slow hash would add nothing. */
function hashToken(token: string): string {
  return hash("sha256", token);
}

/** The project need not exist yet, since its first deploy needs a token. */
function checkProject(project: string | null, scopes: TokenScope[]): void {
  if (project === null && scopes.includes("deploy") && !scopes.includes("admin"))
    throw new Refusal("invalid", 'A token that deploys is for one project. Name it with "project".');
  if (project === null) return;
  const problem = field.name.safeParse(project).error?.issues[0]?.message;
  if (problem) throw new Refusal("invalid", `"project": ${problem}`);
  const wide = scopes.find((scope) => !["read", "run", "deploy"].includes(scope));
  if (wide)
    throw new Refusal(
      "invalid",
      `The "${wide}" scope reaches every project, so it cannot go with "project".`,
    );
}

/** The token itself is in this reply and nowhere else. */
export async function createToken(
  services: Services,
  actor: Actor,
  request: {
    name: string;
    scopes: TokenScope[];
    project?: string | undefined;
    expiresAt?: Date | undefined;
    why?: string | undefined;
  },
): Promise<ApiToken & { token: string }> {
  authorize(services.project.settings, actor, { kind: "admin" });
  const name = request.name.toLowerCase();
  const at = services.clock.now();
  if (!/^[a-z0-9][\w.-]{0,63}$/.test(name)) {
    throw new Refusal("invalid", "A token's name is up to 64 letters, digits, dots, dashes and underscores.");
  }
  if (name === ENVIRONMENT_TOKEN) {
    throw new Refusal("conflict", `The name "${name}" stands for SIGNALBOX_API_TOKEN. Choose another.`);
  }
  if (request.expiresAt && request.expiresAt <= at)
    throw new Refusal("invalid", "That expiry has already passed.");
  const scopes = [...new Set(request.scopes)];
  const project = request.project?.toLowerCase() ?? null;
  checkProject(project, scopes);
  const token = PREFIX + randomBytes(32).toString("base64url");
  return services.db.transaction(async (tx) => {
    const created = await insertToken(tx, hashToken(token), {
      name,
      scopes,
      project,
      createdBy: actorKey(actor),
      createdAt: at,
      expiresAt: request.expiresAt ?? null,
    });
    if (!created) {
      throw new Refusal(
        "conflict",
        `A token has been named "${name}" before. Choose a new name, such as "${name}-2".`,
      );
    }
    await recordAudit(tx, [
      {
        at,
        actor,
        action: "create-token",
        subject: `token:${name}`,
        why: request.why,
        detail: { scopes, ...(project && { project }) },
      },
    ]);
    return { ...created, token };
  });
}

export async function listTokens(services: Services, actor: Actor): Promise<ApiToken[]> {
  authorize(services.project.settings, actor, { kind: "admin" });
  return allTokens(services.db);
}

export async function revokeToken(
  services: Services,
  actor: Actor,
  request: { name: string; why?: string | undefined },
): Promise<ApiToken> {
  const tokens = await listTokens(services, actor);
  const name = request.name.toLowerCase();
  if (name === ENVIRONMENT_TOKEN) {
    throw new Refusal("invalid", "To revoke that token, change or remove SIGNALBOX_API_TOKEN and restart.");
  }
  const known = tokens.find((token) => token.name === name);
  if (!known) {
    const names = tokens.map((token) => token.name);
    throw new Refusal("not_found", `There is no token named "${name}".${didYouMean(name, names)}`);
  }
  const at = services.clock.now();
  return services.db.transaction(async (tx) => {
    const revoked = await markRevoked(tx, name, at);
    if (!revoked) return known;
    await recordAudit(tx, [
      { at, actor, action: "revoke-token", subject: `token:${name}`, why: request.why },
    ]);
    return revoked;
  });
}

/** Named tokens are looked up at every request, so that revoking one takes effect at once on every replica. */
export function tokenChecker({ db, clock, env }: Services): (token: string) => Promise<Actor | undefined> {
  const configured = env.SIGNALBOX_API_TOKEN?.trim();
  const configuredHash = configured && hashToken(configured);
  return async (token) => {
    // Comparing hashes tells a timing attack nothing about the token.
    const hashed = hashToken(token);
    if (hashed === configuredHash) return { kind: "token", id: ENVIRONMENT_TOKEN, scopes: ["admin"] };
    if (!token.startsWith(PREFIX)) return undefined;
    const now = clock.now();
    const found = await validToken(db, hashed, now);
    if (!found) return undefined;
    if (!found.usedAt || later(found.usedAt, MINUTE) < now) await markUsed(db, found.name, now);
    return { kind: "token", id: found.name, scopes: found.scopes, project: found.project };
  };
}

/** Seals every stored secret again under SIGNALBOX_SECRET_KEY, so that the previous key can be dropped. */
export async function rotateKey(
  services: Services,
  actor: Actor,
  { why }: { why?: string | undefined } = {},
): Promise<Rotation> {
  authorize(services.project.settings, actor, { kind: "admin" });
  const rotation = await rotateSecrets(services.db, services.secretBox);
  if (services.secretBox.hasKey) await forgetOtherKeys(services.db, services.secretBox);
  const { resealed, unopened } = rotation;
  await recordAudit(services.db, [
    {
      at: services.clock.now(),
      actor,
      action: "rotate-key",
      subject: "secrets",
      why,
      detail: { resealed, unopened },
    },
  ]);
  return rotation;
}
