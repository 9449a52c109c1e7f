import { createHash, randomBytes } from "node:crypto";
import type { Actor, TokenScope } from "../../model/actor.ts";
import { later, MINUTE } from "../../model/clock.ts";
import type { Services } from "../../services.ts";

export const SCOPES = ["read", "run", "markets", "admin"] as const satisfies TokenScope[];

/** The name under which SIGNALBOX_API_TOKEN is audited. */
export const ENVIRONMENT_TOKEN = "environment";

const PREFIX = "sbx_";

export function newToken(): string {
  return PREFIX + randomBytes(32).toString("base64url");
}

/** Tokens are random and long, so a slow hash would add nothing. */
export function hashToken(token: string): string {
  return createHash("sha256").update(token).digest("hex");
}

/** Named tokens are looked up at every request, so that revoking one takes effect at once on every replica. */
export function tokenChecker({ db, clock, env }: Services): (token: string) => Promise<Actor | undefined> {
  const configured = env.SIGNALBOX_API_TOKEN?.trim();
  const configuredHash = configured && hashToken(configured);
  return async (token) => {
    // Comparing hashes tells a timing attack nothing about the token.
    const hash = hashToken(token);
    if (hash === configuredHash) return { kind: "token", id: ENVIRONMENT_TOKEN, scopes: ["admin"] };
    if (!token.startsWith(PREFIX)) return undefined;
    const now = clock.now();
    const [found] = await db.query<{ name: string; scopes: TokenScope[]; usedAt: Date | null }>(
      `select name, scopes, used_at from api_tokens
       where hash = $1 and revoked_at is null and (expires_at is null or expires_at > $2)`,
      [hash, now],
    );
    if (!found) return undefined;
    if (!found.usedAt || later(found.usedAt, MINUTE) < now) {
      await db.query("update api_tokens set used_at = $2 where name = $1", [found.name, now]);
    }
    return { kind: "token", id: found.name, scopes: found.scopes };
  };
}
