import { hash } from "node:crypto";
import type { Credentials } from "./credentials.ts";
import { FeedError } from "./feed-error.ts";
import { createSender, type SenderOptions } from "./sender.ts";
import { obtainToken } from "./tokens.ts";
import type { FeedReply } from "./transport.ts";

export interface SessionOptions extends SenderOptions {
  origin: string;
  credentials: Credentials;
}

/** A GET with the operator's credentials. */
export type FeedSession = (url: URL, accept: string) => Promise<FeedReply>;

interface HeldToken {
  value: string;
  renewAt: number;
}

const RENEW_AT_SHARE_OF_LIFETIME = 0.8;
/** By status. A new token may itself expire while its request waits out a back-off, and some operators say 403 for 401. */
const RENEWALS: Record<number, number> = { 401: 2, 403: 1 };

/** Shared by an operator's cities, which would otherwise each sign in at every sync. Losing it costs one sign-in. */
const heldTokens = new Map<string, HeldToken>();

export function openSession(options: SessionOptions): FeedSession {
  const { origin, credentials } = options;
  const send = createSender(options);
  const identity = hash("sha256", JSON.stringify([origin, credentials]));
  let renewal: Promise<HeldToken> | undefined;

  async function renew(): Promise<HeldToken> {
    const { value, lifetimeSeconds } = await obtainToken(credentials, origin, send);
    const token = { value, renewAt: performance.now() + lifetimeSeconds * 1000 * RENEW_AT_SHARE_OF_LIFETIME };
    if (credentials.kind !== "token") heldTokens.set(identity, token);
    return token;
  }

  async function tokenOtherThan(refused?: HeldToken): Promise<HeldToken> {
    const held = heldTokens.get(identity);
    if (held && held !== refused && performance.now() < held.renewAt) return held;
    return (renewal ??= renew().finally(() => (renewal = undefined)));
  }

  function sendWith(token: HeldToken, url: URL, accept: string): Promise<FeedReply> {
    const { header, extraHeaders, scheme = /^authorization$/i.test(header) ? "Bearer" : "" } = credentials;
    async function freshHeaders(): Promise<Record<string, string>> {
      // Some operators take each JWT only once.
      const { value } = credentials.kind === "jwt" ? await obtainToken(credentials, origin, send) : token;
      return { [header]: `${scheme} ${value}`.trim() };
    }
    return send({ url, headers: { accept, ...extraHeaders }, freshHeaders });
  }

  return async (url, accept) => {
    if (url.origin !== origin)
      throw new FeedError(
        "address",
        `These credentials are for ${origin} and are not sent to ${url.origin}.`,
      );
    let token: HeldToken | undefined;
    for (let renewals = 0; ; renewals++) {
      token = await tokenOtherThan(token);
      const reply = await sendWith(token, url, accept);
      if (credentials.kind === "token" || renewals >= (RENEWALS[reply.status] ?? 0)) return reply;
    }
  };
}
