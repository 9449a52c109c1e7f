import { isJsonObject, type Json, tryParseJson } from "../../model/json.ts";

const SECRET_NAME =
  /pass(?!enger)|pwd|secret|token|credential|signature|authorization|key(?![a-z])|^(sig|auth|pin)$/i;
/** `token_type` and `PASSWORD_FILE` only say something about a secret. */
const ABOUT_A_SECRET = /(type|ur[il]|endpoint|header|name|method|scheme|style|file|path|dir|_in|_at)$/i;
/** Names that only sound like a secret's. Their values, such as `date`, are words that every log has. */
const LOOKALIKE =
  /(sort|partition|foreign|unique|cache|object|public)[_-]?key|max[_-]?tokens|tokeni[sz]er|(by|com)pass/gi;

export function namesASecret(name: string): boolean {
  return SECRET_NAME.test(name.replace(LOOKALIKE, "_")) && !ABOUT_A_SECRET.test(name);
}

const HOST_OR_EMAIL = /^([\w.+-]+@)?([a-z\d-]+\.)+[a-z]{2,}(:\d+)?$/;
const WORD_OR_NUMBER = /^(\p{Lu}?\p{Ll}{0,20}|\p{Lu}{1,10}|\d{1,6}|v\d+)$/u;

/** Words, a host, a date or a path, such as `service_account` or `eu-west-1`. Masking those would mangle logs. */
export function isOrdinary(text: string): boolean {
  if (text.length < 8 || HOST_OR_EMAIL.test(text) || urlIn(text)) return true;
  return text.split(/[\s_./:,-]+/).every((piece) => WORD_OR_NUMBER.test(piece));
}

function urlIn(text: string): URL | undefined {
  if (!/^[\w+]+:\/\/\S+$/.test(text)) return undefined;
  // Of a list of hosts, as for Sentinel, the first is enough to find the password.
  const single = URL.canParse(text)
    ? text
    : text.replace(/^([^/]+\/\/(?:[^/?#]*@)?[^/?#,@]+),[^/?#@]*/, "$1");
  return URL.canParse(single) ? new URL(single) : undefined;
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** The password of a URL, and the keys in its query. */
export function credentialsInUrl(text: string): string[] {
  const url = urlIn(text);
  if (!url) return [];
  const keys = [...url.searchParams].flatMap(([name, value]) => (namesASecret(name) ? [value] : []));
  const { username, password, protocol, pathname } = url;
  if (!password) return isOrdinary(username) ? keys : [...keys, username];
  // In postgres://postgres:postgres@…, the password is also a word that every log has.
  const isAlsoPublic = [username, protocol.slice(0, -1), pathname.slice(1)].includes(password);
  return [...keys, ...(isAlsoPublic ? [`:${password}@`] : [password, decoded(password)])];
}

function fieldsIn(value: Json, name: string): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => fieldsIn(item, name));
  if (isJsonObject(value)) return Object.entries(value).flatMap(([key, member]) => fieldsIn(member, key));
  if (value === null || typeof value === "boolean") return [];
  const text = String(value);
  return [...(namesASecret(name) || !isOrdinary(text) ? [text] : []), ...partsOf(text)];
}

/** What in a secret is a secret by itself, and may be printed without the rest. */
export function partsOf(secret: string): string[] {
  const url = urlIn(secret);
  if (url) {
    // A webhook's key is often a piece of its path.
    const pieces = [...url.pathname.split("/"), ...url.searchParams.values()];
    return [
      ...credentialsInUrl(secret),
      ...pieces.filter((piece) => piece.length >= 16 && !isOrdinary(piece)),
    ];
  }
  const json = /^\s*[[{]/.test(secret) ? tryParseJson(secret) : undefined;
  if (json) return fieldsIn(json, "");
  const settings = [...secret.matchAll(/(?<![\w-])([\w-]+) ?= ?(?:"([^"]*)"|'([^']*)'|([^\s;&]+))/g)];
  return [
    ...settings.flatMap(([, name, ...value]) => (namesASecret(name!) ? [value.join("")] : [])),
    ...(/^(?:Bearer|Basic|Token) (\S+)$/i.exec(secret)?.slice(1) ?? []),
  ];
}
