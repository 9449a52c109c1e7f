import { createPrivateKey } from "node:crypto";
import { z } from "zod";

const required = z.string("is needed").trim().min(1, "is needed");
const headerName = z
  .string()
  .trim()
  .regex(/^[\w-]+$/, "is not a header name");
const headerValue = z
  .string("is needed")
  .trim()
  .regex(/^[\x20-\x7e]*$/, "has a line break or a character that HTTP does not allow");
const endpoint = z.url({ protocol: /^https?$/, error: "must be a URL" });

/** Where the token goes, whichever way it was obtained. */
const presentation = {
  header: headerName.default("Authorization"),
  /** The word before the token. Defaults to "Bearer" in Authorization, and to none in any other header. */
  scheme: headerValue.optional(),
  extraHeaders: z.record(headerName, headerValue).default({}),
};

function isSigningKey(pem: string): boolean {
  try {
    const key = createPrivateKey(pem);
    return key.asymmetricKeyType === "rsa" || key.asymmetricKeyDetails?.namedCurve === "prime256v1";
  } catch {
    return false;
  }
}

export const credentialsSchema = z.discriminatedUnion(
  "kind",
  [
    z.strictObject({ kind: z.literal("token"), token: headerValue.min(1, "is needed"), ...presentation }),
    z.strictObject({
      kind: z.literal("oauth2"),
      tokenUrl: endpoint,
      clientId: required,
      clientSecret: required,
      scope: z.string().optional(),
      /** Left out, HTTP Basic is tried first and then the body. */
      clientAuth: z.enum(["basic", "body"]).optional(),
      ...presentation,
    }),
    z.strictObject({
      kind: z.literal("login"),
      loginUrl: endpoint,
      fields: z.record(z.string(), z.string(), "is needed"),
      sendAs: z.enum(["json", "form", "query"]).default("json"),
      /** A dotted path in the reply. Left out, `access_token`, `token` and `jwt` are tried. */
      tokenField: z.string().optional(),
      ...presentation,
    }),
    z.strictObject({
      kind: z.literal("jwt"),
      privateKey: required.refine(isSigningKey, "must be an RSA or P-256 private key in PEM form"),
      issuer: required,
      keyId: z.string().optional(),
      /** Defaults to the feed's origin. */
      audience: z.string().optional(),
      claims: z.record(z.string(), z.string()).default({}),
      ...presentation,
    }),
  ],
  "must be token, oauth2, login or jwt",
);

export type Credentials = z.output<typeof credentialsSchema>;
export type CredentialsInput = z.input<typeof credentialsSchema>;
export type CredentialKind = Credentials["kind"];

/** People paste what the operator sent them, which may be "Bearer abc" or "Bird abc" as well as "abc". */
function tokenCredentials(pasted: string): CredentialsInput {
  const [, scheme, token = pasted] = /^(?:authorization:\s*)?([a-z]+) +(\S+)$/i.exec(pasted.trim()) ?? [];
  return { kind: "token", token, ...(scheme && { scheme }) };
}

/** Reads the `mdsToken` and `mdsCredentials` parameters. A problem comes back as a sentence that quotes neither. */
export function credentialsFrom(given: {
  mdsToken?: unknown;
  mdsCredentials?: unknown;
}): Credentials | string | undefined {
  const { mdsToken, mdsCredentials } = given;
  if (mdsToken && mdsCredentials) return "Give mdsToken or mdsCredentials, not both.";
  if (!mdsToken && !mdsCredentials) return undefined;
  let input: unknown;
  try {
    input = typeof mdsToken === "string" && mdsToken ? tokenCredentials(mdsToken) : mdsCredentials;
    if (typeof input === "string") input = JSON.parse(input);
  } catch {
    return 'mdsCredentials must be JSON, such as {"kind": "oauth2", "tokenUrl": …}.';
  }
  const parsed = credentialsSchema.safeParse(input);
  if (parsed.success) return parsed.data;
  return `The credentials are not usable: ${parsed.error.issues.map(({ path, message }) => `${path.join(".")} ${message}`.trim()).join("; ")}.`;
}

export type CredentialParams = { mdsToken?: string; mdsCredentials?: string };

/** For a single box that takes either a token or the JSON of another kind. */
export function pastedCredentials(text: string): CredentialParams {
  return text.trimStart().startsWith("{") ? { mdsCredentials: text } : { mdsToken: text };
}

export function secretsIn(credentials: Credentials): string[] {
  switch (credentials.kind) {
    case "token":
      return [credentials.token];
    case "oauth2":
      return [credentials.clientSecret];
    case "login":
      return Object.entries(credentials.fields).flatMap(([name, value]) =>
        /pass|secret|key/i.test(name) ? [value] : [],
      );
    case "jwt":
      return [credentials.privateKey];
  }
}
