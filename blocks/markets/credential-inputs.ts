import { input, select, textBox } from "../forms.ts";
import type { Blocks } from "../layout.ts";

export const SIGN_IN_ACTION = "markets.sign-in";

/** `stored` is the operator's own. `headers` is a fixed token that does not go in `Authorization: Bearer`. */
export const SIGN_INS = ["stored", "token", "oauth2", "login", "jwt", "headers"] as const;
export type SignIn = (typeof SIGN_INS)[number];

const LABELS: Record<SignIn, string> = {
  stored: "Stored credentials",
  token: "Bearer token",
  oauth2: "OAuth2 client id and secret",
  login: "Login call",
  jwt: "Self-signed JWT",
  headers: "API key or other headers",
};

const KEPT_SECRET =
  "Stored encrypted and never shown again. All of the operator's cities at this address use it.";

/** Slack keeps a choice for as long as its block id stays, so offering stored credentials takes a new one. */
export const signInBlockId = (hasStored: boolean): string => (hasStored ? "signInOrStored" : "signIn");

/** Block ids are the names of the credential's fields. No secret is ever put back into a view. */
export function credentialInputs(signIn: SignIn, storedFor?: string): Blocks {
  const choices = SIGN_INS.filter((kind) => kind !== "stored" || storedFor).map((value) => ({
    label: value === "stored" ? `${storedFor}'s stored credentials` : LABELS[value],
    value,
  }));
  const picker = { ...select(choices, signIn), action_id: SIGN_IN_ACTION };
  return [
    input(signInBlockId(storedFor !== undefined), "Sign in with", picker, { dispatch: true }),
    inputsFor(signIn),
  ];
}

function inputsFor(signIn: SignIn): Blocks {
  const box = (placeholder?: string, multiline = false): ReturnType<typeof textBox> =>
    textBox({ placeholder, multiline });
  switch (signIn) {
    case "stored":
      return [];
    case "token":
      return [input("token", "MDS token", box("Paste it as the operator sent it"), { hint: KEPT_SECRET })];
    case "headers":
      return [
        input("headers", "Headers", box("X-Api-Key: your-key\nApp-Version: 3.0.0", true), {
          hint: `One a line, the one with the key first. ${KEPT_SECRET}`,
        }),
      ];
    case "oauth2":
      return [
        input("tokenUrl", "Token URL", box("https://auth.example.com/oauth/token")),
        input("clientId", "Client id", box()),
        input("clientSecret", "Client secret", box(), { hint: KEPT_SECRET }),
        input("scope", "Scope", box(), { optional: true }),
      ];
    case "login": {
      const ways = [
        { label: "JSON", value: "json" },
        { label: "A form", value: "form" },
        { label: "Query parameters", value: "query" },
      ];
      return [
        input("loginUrl", "Login URL", box("https://mds.example.com/auth")),
        input("fields", "Login fields", box("email: feeds@example.com\npassword: your-password", true), {
          hint: `One a line, named as the operator's guide names them. ${KEPT_SECRET}`,
        }),
        input("sendAs", "Send them as", select(ways, "json")),
        input("tokenField", "Token field in the reply", box("access_token, token or jwt"), {
          optional: true,
        }),
      ];
    }
    case "jwt":
      return [
        input("privateKey", "Private key", box("-----BEGIN PRIVATE KEY-----", true), {
          hint: `P-256 or RSA, in PEM form. ${KEPT_SECRET}`,
        }),
        input("issuer", "Issuer (iss)", box()),
        input("keyId", "Key id (kid)", box(), { optional: true }),
        input("audience", "Audience (aud)", box("The feed's origin"), { optional: true }),
      ];
  }
}
