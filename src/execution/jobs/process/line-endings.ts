import { constants, open } from "node:fs/promises";
import { resolve } from "node:path";
import { PermanentError } from "../../../model/errors.ts";
import { syntaxOf } from "./bash.ts";

const READERS = /^(\.|source|(.*\/)?(ba|da|k|z)?sh)$/;

/** Empty for a file that cannot be read: running it will say why. */
async function firstLine(path: string): Promise<string> {
  try {
    // Non-blocking, in case it is a named pipe.
    const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const { buffer, bytesRead } = await file.read(Buffer.alloc(512), 0, 512, 0).finally(() => file.close());
    return buffer.toString("utf8", 0, bytesRead).split("\n", 1)[0]!;
  } catch {
    return "";
  }
}

/**
 * Refuses a script that runs a shell file saved with CRLF. A shell takes the CR for part of each line's last word, so it
 * says "not found" of things that are there, or succeeds with the wrong names.
 */
export async function refuseCrlfFiles(script: string, cwd: string): Promise<void> {
  const commands = syntaxOf(script).filter((node) => node.type === "Command");
  // After a `cd`, a name may mean another file.
  const moves = commands.findIndex(({ name }) => name?.value === "cd" || name?.value === "pushd");
  for (const { name, args, pos } of moves < 0 ? commands : commands.slice(0, moves)) {
    const isRead = READERS.test(name?.value ?? "");
    const file = isRead ? args.find((word) => !word.text.startsWith("-")) : name;
    if (file?.type !== "Word" || !(isRead || file.value.includes("/"))) continue;
    // An earlier command may convert it.
    if (script.slice(0, pos).includes(file.value.replace(/^\.\//, "")) && /dos2unix|\\r/.test(script))
      continue;
    const line = await firstLine(resolve(cwd, file.value));
    if (line.endsWith("\r") && (isRead || /^\uFEFF?#!/.test(line) || file.value.endsWith(".sh"))) {
      throw new PermanentError(
        `${file.value} has Windows line endings (CRLF), which a shell cannot run. Save it with LF, or run dos2unix on it.`,
      );
    }
  }
}
