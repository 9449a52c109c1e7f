import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import type { VerbCall } from "../../interfaces/cli/verb.ts";
import { messageOf, Refusal } from "../../model/errors.ts";
import { type CredentialParams, pastedCredentials } from "../mds/credentials.ts";

export async function readGivenFile(path: string): Promise<Buffer> {
  try {
    return await readFile(path);
  } catch (error) {
    throw new Refusal("not_found", `Cannot read ${path}: ${messageOf(error)}.`);
  }
}

/** From a file or standard input, never an argument, which other users of the machine and the shell's history can see. */
export async function readCredentials(source: VerbCall["options"][string]): Promise<CredentialParams> {
  if (typeof source !== "string") return {};
  return pastedCredentials(
    source === "-" ? await text(process.stdin) : new TextDecoder().decode(await readGivenFile(source)),
  );
}
