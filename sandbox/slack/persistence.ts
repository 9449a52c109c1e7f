import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { deserialize, serialize } from "node:v8";
import type { Message } from "./messages.ts";
import type { SlackState } from "./state.ts";
import type { StoredFile } from "./workspace.ts";

const SAVE_AFTER_MS = 1000;

interface Kept {
  messages: Message[];
  files: StoredFile[];
  serial: number;
  revision: number;
}

/**
 * Makes messages and files outlive the process, as Slack's do: an app that restarts on the same
 * database goes on editing what it posted. Returns the function that saves for the last time.
 */
export function keepIn(path: string, { workspace, messages }: SlackState): () => void {
  if (existsSync(path)) {
    const kept = deserialize(readFileSync(path)) as Kept;
    messages.restore(kept.messages);
    for (const file of kept.files) workspace.files.set(file.id, file);
    Object.assign(workspace, { serial: kept.serial, revision: kept.revision });
  }

  let pending: NodeJS.Timeout | undefined;
  function save(): void {
    clearTimeout(pending);
    pending = undefined;
    const kept: Kept = {
      messages: messages.all.filter(({ ephemeralTo }) => !ephemeralTo),
      // What people upload may hold credentials, so only the app's files go to disk.
      files: [...workspace.files.values()].filter(({ user }) => workspace.user(user).bot),
      serial: workspace.serial,
      revision: workspace.revision,
    };
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(`${path}.new`, serialize(kept));
    renameSync(`${path}.new`, path);
  }
  const saveSoon = (): void => void (pending ??= setTimeout(save, SAVE_AFTER_MS));
  workspace.on("change", saveSoon);
  return () => {
    workspace.off("change", saveSoon);
    save();
  };
}
