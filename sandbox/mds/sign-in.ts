import { generateKeyPairSync, type KeyPairKeyObjectResult, randomUUID, verify } from "node:crypto";
import type { CredentialKind, CredentialsInput } from "../../src/markets/mds/credentials.ts";

export const SAMPLE_TOKEN = "sample-token";
const CLIENT = { id: "sample-client", secret: "sample-client-secret" };
const LOGIN = { email: "feeds@example.com", password: "sample-password" };

/** The operator's side of each kind of credential. */
export class SignIn {
  readonly #issued = new Set<string>();
  #keys: KeyPairKeyObjectResult | undefined;

  get #signingKeys(): KeyPairKeyObjectResult {
    return (this.#keys ??= generateKeyPairSync("ec", { namedCurve: "P-256" }));
  }

  credentials(kind: CredentialKind, origin: string, token: string): CredentialsInput {
    switch (kind) {
      case "token":
        return { kind, token };
      case "oauth2":
        return { kind, tokenUrl: `${origin}/oauth/token`, clientId: CLIENT.id, clientSecret: CLIENT.secret };
      case "login":
        return { kind, loginUrl: `${origin}/login`, fields: LOGIN };
      case "jwt": {
        const privateKey = this.#signingKeys.privateKey.export({ type: "pkcs8", format: "pem" }).toString();
        return { kind, privateKey, issuer: CLIENT.id, keyId: "sample-key" };
      }
    }
  }

  /** Answers a call to /oauth/token or /login, or returns undefined if it is not let in. */
  issue(url: URL, authorization: string | undefined, body: string): object | undefined {
    const sent: Record<string, unknown> = body.startsWith("{")
      ? JSON.parse(body)
      : Object.fromEntries(new URLSearchParams(body || url.search));
    const token = randomUUID();
    if (url.pathname === "/login") {
      if (sent.email !== LOGIN.email || sent.password !== LOGIN.password) return undefined;
      this.#issued.add(token);
      return { jwt: token };
    }
    const basic = authorization === `Basic ${btoa(`${CLIENT.id}:${CLIENT.secret}`)}`;
    const inBody = sent.client_id === CLIENT.id && sent.client_secret === CLIENT.secret;
    if (sent.grant_type !== "client_credentials" || !(basic || inBody)) return undefined;
    this.#issued.add(token);
    return { access_token: token, token_type: "bearer", expires_in: 900 };
  }

  accepts(kind: Exclude<CredentialKind, "token">, token: string, origin: string): boolean {
    if (kind !== "jwt") return this.#issued.has(token);
    const [header, payload = "", signature = ""] = token.split(".");
    const key = { key: this.#signingKeys.publicKey, dsaEncoding: "ieee-p1363" as const };
    if (!verify("sha256", Buffer.from(`${header}.${payload}`), key, Buffer.from(signature, "base64url")))
      return false;
    const claims = JSON.parse(Buffer.from(payload, "base64url").toString()) as Record<string, unknown>;
    return claims.iss === CLIENT.id && claims.aud === origin && Number(claims.exp) * 1000 > Date.now();
  }

  expireTokens(): void {
    this.#issued.clear();
  }
}
