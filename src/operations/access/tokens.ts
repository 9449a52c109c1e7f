import { recordAudit } from "../../scheduler/tables/audit.ts";
import { authorize } from "../../model/permissions.ts";
import { ENVIRONMENT_TOKEN, hashToken, newToken } from "./token-rules.ts";
import { type Actor, actorKey, type TokenScope } from "../../model/actor.ts";
import { Refusal } from "../../model/errors.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import type { Services } from "../../services.ts";

export interface ApiToken {
  name: string;
  scopes: TokenScope[];
  createdBy: string;
  createdAt: Date;
  expiresAt: Date | null;
  /** To the minute. */
  usedAt: Date | null;
  revokedAt: Date | null;
}

const COLUMNS = "name, scopes, created_by, created_at, expires_at, used_at, revoked_at";

/** The token itself is in this reply and nowhere else. */
export async function createToken(
  services: Services,
  actor: Actor,
  request: { name: string; scopes: TokenScope[]; expiresAt?: Date | undefined; why?: string | undefined },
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
  const token = newToken();
  return services.db.transaction(async (tx) => {
    const [created] = await tx.query<ApiToken>(
      `insert into api_tokens (name, hash, scopes, created_by, created_at, expires_at) values ($1, $2, $3, $4, $5, $6)
       on conflict (name) do nothing returning ${COLUMNS}`,
      [name, hashToken(token), scopes, actorKey(actor), at, request.expiresAt ?? null],
    );
    if (!created) {
      throw new Refusal(
        "conflict",
        `A token has been named "${name}" before. Choose a new name, such as "${name}-2".`,
      );
    }
    await recordAudit(tx, [
      { at, actor, action: "create-token", subject: `token:${name}`, why: request.why, detail: { scopes } },
    ]);
    return { ...created, token };
  });
}

export async function listTokens(services: Services, actor: Actor): Promise<ApiToken[]> {
  authorize(services.project.settings, actor, { kind: "admin" });
  return services.db.query<ApiToken>(`select ${COLUMNS} from api_tokens order by name`);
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
    const [revoked] = await tx.query<ApiToken>(
      `update api_tokens set revoked_at = $2 where name = $1 and revoked_at is null returning ${COLUMNS}`,
      [name, at],
    );
    if (!revoked) return known;
    await recordAudit(tx, [
      { at, actor, action: "revoke-token", subject: `token:${name}`, why: request.why },
    ]);
    return revoked;
  });
}
