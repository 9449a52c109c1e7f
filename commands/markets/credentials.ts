import { z } from "zod";
import { message } from "../../blocks/layout.ts";
import { SIGN_IN_ACTION, SIGN_INS, type SignIn } from "../../blocks/markets/credential-inputs.ts";
import { credentialsForm } from "../../blocks/markets/market-forms.ts";
import { bold, md, mention } from "../../blocks/text.ts";
import { marketsSharingCredentials } from "../../src/markets/feed-access.ts";
import { slug } from "../../src/markets/key.ts";
import { type CredentialParams, credentialsSchema } from "../../src/markets/mds/credentials.ts";
import { setCredentials } from "../../src/markets/operations/credentials.ts";
import { findMarket, listOperators, marketToChange } from "../../src/markets/operations/read.ts";
import { Refusal } from "../../src/model/errors.ts";
import { some } from "../../src/model/text/words.ts";
import type { Context, ViewContext } from "../toolkit/feature.ts";
import type { FormValues } from "../toolkit/form-values.ts";
import { refuseIfClosed } from "../toolkit/refusals.ts";
import { showModal } from "../toolkit/answers.ts";

/** The inputs of each way to sign in. Refused credentials are blamed on the first. */
const INPUTS: Record<SignIn, string[]> = {
  stored: ["signInOrStored"],
  token: ["token"],
  headers: ["headers"],
  oauth2: ["clientSecret", "tokenUrl", "clientId", "scope"],
  login: ["fields", "loginUrl", "sendAs", "tokenField"],
  jwt: ["privateKey", "issuer", "keyId", "audience"],
};

export function signInOf(values: FormValues): SignIn {
  return SIGN_INS.find((kind) => kind === values.text(SIGN_IN_ACTION)) ?? "token";
}

export function hasTypedCredentials(values: FormValues): boolean {
  return signInOf(values) !== "stored" && values.text(INPUTS[signInOf(values)][0]!) !== undefined;
}

function pairs(text = "", blockId: string): [string, string][] {
  return text
    .split("\n")
    .filter((line) => line.trim())
    .map((line, index) => {
      const [, name, value] = /^([^:=]+)[:=](.+)$/.exec(line.trim()) ?? [];
      const problem = `Line ${index + 1} needs the form "name: value".`;
      if (!name || !value) throw new Refusal("invalid", problem, { [blockId]: problem });
      return [name.trim(), value.trim()];
    });
}

/** The form's credentials as the parameters `mdsToken` or `mdsCredentials`. */
export function credentialParams(values: FormValues): CredentialParams {
  const kind = signInOf(values);
  if (kind === "stored") return {};
  if (kind === "token") return { mdsToken: values.text("token") };
  let given: object = { kind, ...Object.fromEntries(INPUTS[kind].map((id) => [id, values.text(id)])) };
  if (kind === "login")
    given = { ...given, fields: Object.fromEntries(pairs(values.text("fields"), "fields")) };
  if (kind === "headers") {
    const [[header, token] = [], ...others] = pairs(values.text("headers"), "headers");
    given = { kind: "token", header, token, scheme: "", extraHeaders: Object.fromEntries(others) };
  }
  const { error } = credentialsSchema.safeParse(given);
  if (!error) return { mdsCredentials: JSON.stringify(given) };
  const problems = error.issues.map(({ path, message }) => [
    INPUTS[kind].find((id) => id === path[0]) ?? INPUTS[kind][0],
    `This ${message}.`,
  ]);
  throw new Refusal("invalid", "The credentials are not usable.", Object.fromEntries(problems));
}

/** Moves an operation's field problems to the inputs that stand for them. `others` maps further names to block ids. */
export function blameInputs(error: unknown, values: FormValues, others: Record<string, string> = {}): never {
  if (!(error instanceof Refusal) || error.code !== "invalid") throw error;
  const blockIds: Record<string, string | undefined> = {
    credentials: INPUTS[signInOf(values)][0],
    ...others,
  };
  const fields = Object.entries(error.fields).map(([name, problem]) => [blockIds[name] ?? name, problem]);
  throw new Refusal(error.code, error.message, Object.fromEntries(fields));
}

/** `typed` is an operator, or one of its markets. */
export function openCredentials(context: Context, typed: string, signIn: SignIn = "token"): Promise<void> {
  const { services, actor } = context;
  return showModal(context, "Rotate credentials", async () => {
    const operator = (await listOperators(services, actor)).find(({ key }) => key === slug(typed));
    const market = await marketToChange(services, actor, operator?.cities[0]?.key ?? typed);
    const sharing = await marketsSharingCredentials(services.db, market);
    return credentialsForm(sharing[0] ?? market, sharing, signIn);
  });
}

export const rotationMetadata = z.object({ rotating: z.string() });

export async function submitCredentials(context: ViewContext): Promise<void> {
  const { services, actor, values, userId } = context;
  const { rotating } = rotationMetadata.parse(context.metadata);
  const { operator, mdsUrl } = await findMarket(services.db, rotating);
  const { cities } = await setCredentials(services, actor, {
    operator,
    mdsUrl,
    ...credentialParams(values),
    beforeSave: () => refuseIfClosed(context, `${operator}'s credentials stay as they were`),
  }).catch((error: unknown) => blameInputs(error, values));
  await context.announce(
    message(
      md`🔑 ${mention(userId)} rotated the MDS credentials of ${bold(operator)}. ${cities.length > 0 && `The next sync of ${some(cities)} uses them.`}`,
    ),
  );
}
