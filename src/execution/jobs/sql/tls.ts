import { readFile } from "node:fs/promises";
import { PermanentError } from "../../../model/errors.ts";
import type { SqlConnection } from "./session.ts";

/** From no encryption to a certificate whose issuer and host name are both checked. */
type Mode = "off" | "if-offered" | "unchecked" | "issuer" | "full";

export interface Tls {
  /** Without its TLS parameters, which each driver would ignore or let override `ssl`. */
  url?: URL;
  /** Undefined when nothing was said. */
  mode?: Mode;
  files: { ca?: string; cert?: string; key?: string };
}

// Names and values are compared without case, dashes and underscores: ssl-mode, sslMode, VERIFY_CA, verify-ca.
const plain = (text: string): string => text.toLowerCase().replace(/[-_]/g, "");

const SWITCHES = ["ssl", "tls", "usessl", "requiressl"];
const FILES = new Map(
  Object.entries({ sslca: "ca", sslrootcert: "ca", sslcert: "cert", sslkey: "key" } as const),
);
const MODES: [RegExp, Mode][] = [
  [/^(disabled?|false|0)$/, "off"],
  [/^(allow|prefer|preferred)$/, "if-offered"],
  [/^(required?|noverify|skipverify)$/, "unchecked"],
  [/^verifyca$/, "issuer"],
  [/^(verifyfull|verifyidentity|true|1)$/, "full"],
];

function modeOf(type: string, name: string, value: string): Mode {
  const mode = MODES.find(([words]) => words.test(plain(value)))?.[1];
  if (!mode) throw new PermanentError(`${name}=${value} in the connection's url is not a TLS mode.`);
  // As for DATABASE_URL, Postgres checks the certificate unless told in so many words not to.
  if (type === "postgres") return mode === "off" || /verify/i.test(value) ? mode : "full";
  // Java's useSSL=true asks for encryption alone.
  return mode === "full" && /^(use|require)/i.test(name) ? "unchecked" : mode;
}

/** What a connection's `url` and `ssl` ask for together: the stricter of the two. */
export async function tlsOf({ type, url: address, ssl }: SqlConnection): Promise<Tls> {
  const url = address ? new URL(address) : undefined;
  const files: Tls["files"] = {};
  const asked = new Set<Mode>();
  for (const [name, value] of Array.from(url?.searchParams ?? [])) {
    const file = FILES.get(plain(name));
    // Any other value of `ssl` is the MySQL driver's own: JSON, or the name of a profile.
    const isSwitch = SWITCHES.includes(plain(name)) && MODES.some(([words]) => words.test(plain(value)));
    if (file) files[file] = await readFile(value, "utf8");
    else if (isSwitch || plain(name) === "sslmode") asked.add(modeOf(type, name, value));
    else continue;
    url!.searchParams.delete(name);
  }
  if (typeof ssl === "object") files.ca = ssl.ca;
  if (ssl === false) asked.add("off");
  else if (ssl || (Object.keys(files).length > 0 && asked.size === 0)) {
    asked.add(asked.has("issuer") ? "issuer" : "full");
  } else if (type === "mysql" && files.ca && !asked.has("off")) asked.add("issuer");
  if (asked.has("off") && asked.size > 1) {
    throw new PermanentError("The connection's url and ssl disagree: one turns TLS on and the other off.");
  }
  const mode = MODES.findLast(([, one]) => asked.has(one))?.[1];
  // Anyone can get a certificate from a public issuer, so without a CA of one's own the name must match too.
  return { url, files, mode: mode === "issuer" && !files.ca ? "full" : mode };
}
