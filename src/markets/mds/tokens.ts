import { createPrivateKey, randomUUID, sign } from "node:crypto";
import { basicAuthorization } from "../../platform/http-client.ts";
import type { Credentials } from "./credentials.ts";
import { FeedError } from "./feed-error.ts";
import { readNumber } from "./fields.ts";
import type { Send } from "./sender.ts";
import { type FeedReply, jsonOf } from "./transport.ts";

export interface Token {
  value: string;
  lifetimeSeconds: number;
}

type Of<Kind> = Extract<Credentials, { kind: Kind }>;

const FORM = "application/x-www-form-urlencoded";
const SIGNED_LIFETIME_SECONDS = 3_600;
/** For a reply that states none. A token that dies sooner is replaced at its first 401. */
const ASSUMED_LIFETIME_SECONDS = 900;

export async function obtainToken(credentials: Credentials, origin: string, send: Send): Promise<Token> {
  switch (credentials.kind) {
    case "token":
      return { value: credentials.token, lifetimeSeconds: Infinity };
    case "oauth2":
      return clientCredentialsGrant(credentials, send).catch(blame("tokenUrl"));
    case "login":
      return logIn(credentials, send).catch(blame("loginUrl"));
    case "jwt":
      return signJwt(credentials, origin);
  }
}

function blame(field: FeedError["signInField"]): (error: unknown) => never {
  return (error) => {
    if (error instanceof FeedError && error.fault !== "credentials") error.signInField = field;
    throw error;
  };
}

async function clientCredentialsGrant(credentials: Of<"oauth2">, send: Send): Promise<Token> {
  const { clientId, clientSecret, scope, clientAuth } = credentials;
  const url = new URL(credentials.tokenUrl);
  const ask = (headers: Record<string, string>, fields: Record<string, string>): Promise<FeedReply> =>
    send({
      url,
      headers: { "content-type": FORM, accept: "application/json", ...headers },
      body: new URLSearchParams({
        grant_type: "client_credentials",
        ...(scope && { scope }),
        ...fields,
      }).toString(),
    });
  if (clientAuth !== "body") {
    const reply = await ask({ authorization: basicAuthorization(clientId, clientSecret) }, {});
    if (reply.status < 400 || clientAuth === "basic") return tokenIn(reply, url, ["access_token"]);
  }
  return tokenIn(await ask({}, { client_id: clientId, client_secret: clientSecret }), url, ["access_token"]);
}

async function logIn({ loginUrl, fields, sendAs, tokenField }: Of<"login">, send: Send): Promise<Token> {
  const url = new URL(loginUrl);
  if (sendAs === "query")
    for (const [name, value] of Object.entries(fields)) url.searchParams.set(name, value);
  const body = { json: JSON.stringify(fields), form: new URLSearchParams(fields).toString(), query: "" }[
    sendAs
  ];
  const headers = {
    "content-type": sendAs === "json" ? "application/json" : FORM,
    accept: "application/json",
  };
  return tokenIn(
    await send({ url, headers, body }),
    url,
    tokenField ? [tokenField] : ["access_token", "token", "jwt"],
  );
}

function tokenIn(reply: FeedReply, url: URL, paths: string[]): Token {
  if (reply.status === 404 || reply.status === 405)
    throw new FeedError(
      "address",
      `There is no sign-in at ${url.host}${url.pathname} (HTTP ${reply.status}).`,
    );
  if (reply.status >= 300)
    throw new FeedError(
      "credentials",
      `${url.host}${url.pathname} refused the sign-in (HTTP ${reply.status}).`,
    );
  const body = jsonOf(reply);
  const at = (path: string): unknown =>
    path.split(".").reduce((value, name) => (value as Record<string, unknown> | undefined)?.[name], body);
  const value = paths.map(at).find((found) => typeof found === "string" && /^[\x20-\x7e]+$/.test(found));
  if (typeof value !== "string")
    throw new FeedError(
      "credentials",
      `The sign-in reply from ${url.host} has no token in ${paths.join(" or ")}.`,
    );
  return { value, lifetimeSeconds: readNumber(at("expires_in")) || ASSUMED_LIFETIME_SECONDS };
}

function signJwt({ privateKey, issuer, keyId, audience, claims }: Of<"jwt">, origin: string): Token {
  const key = createPrivateKey(privateKey);
  const encode = (part: object): string => Buffer.from(JSON.stringify(part)).toString("base64url");
  // The operator's server checks these against the real time.
  const iat = Math.floor(Date.now() / 1000);
  const signed = [
    encode({ typ: "JWT", alg: key.asymmetricKeyType === "rsa" ? "RS256" : "ES256", kid: keyId }),
    encode({
      ...claims,
      iss: issuer,
      aud: audience ?? origin,
      jti: randomUUID(),
      iat,
      exp: iat + SIGNED_LIFETIME_SECONDS,
    }),
  ].join(".");
  const signature = sign("sha256", Buffer.from(signed), { key, dsaEncoding: "ieee-p1363" });
  return { value: `${signed}.${signature.toString("base64url")}`, lifetimeSeconds: SIGNED_LIFETIME_SECONDS };
}
