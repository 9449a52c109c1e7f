import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import tls from "node:tls";
import { messageOf, Refusal } from "../../model/errors.ts";
import type { Environment } from "../environment.ts";

const PEM = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

function certificatesIn(path: string): string[] {
  const bytes = readFileSync(path);
  // Windows exports a single certificate as DER.
  return (bytes.toString().match(PEM) ?? [bytes]).map((one) => new X509Certificate(one).toString());
}

/** The certificates of SIGNALBOX_CA_FILE, as PEM. */
export function privateRoots({ SIGNALBOX_CA_FILE: file, SIGNALBOX_DIR: dir }: Environment): string[] {
  if (!file) return [];
  const path = resolve(dir || ".", file);
  try {
    return certificatesIn(path);
  } catch (error) {
    const unread = (error as NodeJS.ErrnoException).syscall;
    const problem = unread ? `cannot be read: ${messageOf(error)}` : "is not a file of PEM certificates";
    throw new Refusal("invalid", `SIGNALBOX_CA_FILE (${path}) ${problem}.`);
  }
}

function orNone(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}

const { createSecureContext } = tls;

/**
 * Adds SIGNALBOX_CA_FILE to the roots of every TLS connection of this process that names no CA of its own. Node 20
 * has no call for that, but each driver's connections get their context from this one function.
 */
export function trustPrivateRoots(env: Environment): void {
  // `start` and `doctor` report a bad file. It must not stop a command that needs no network.
  const roots = orNone(() => privateRoots(env));
  tls.createSecureContext = createSecureContext;
  if (roots.length === 0) return;
  // A context that is added to loses these.
  const { NODE_EXTRA_CA_CERTS: extra } = process.env;
  const added = [...roots, ...orNone(() => (extra ? certificatesIn(extra) : []))].join("\n");
  tls.createSecureContext = (options) => {
    const secure = createSecureContext(options);
    if (!options?.ca) (secure.context as { addCACert(pem: string): void }).addCACert(added);
    return secure;
  };
}
