import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { MINUTE, SECOND } from "../../model/clock.ts";
import { durationText } from "../../model/text/words.ts";
import type { Services } from "../../services.ts";
import { strictBash } from "../jobs/process/bash.ts";
import { runGroup } from "../jobs/process/group.ts";
import { cleanEnvironment } from "../jobs/process/task-process.ts";

const TIMEOUT = 30 * MINUTE;
const TAIL_CHARACTERS = 20_000;
const LINES_SHOWN = 20;

/** Runs a release's `setup` in its folder, as a script task would be. If it fails, the error has the end of its output. */
export async function runSetup(
  { env, vault }: Services,
  script: string,
  dir: string,
  stop: AbortSignal,
): Promise<void> {
  const scratch = await mkdtemp(join(tmpdir(), "signalbox-setup-"));
  const timeout = AbortSignal.timeout(TIMEOUT);
  let tail = "";
  try {
    await writeFile(join(scratch, "setup"), strictBash(script.replaceAll("\r\n", "\n")));
    const exit = await runGroup({
      script: 'exec "$@"',
      args: ["/bin/bash", "-e", join(scratch, "setup")],
      cwd: dir,
      env: { ...cleanEnvironment(), SIGNALBOX_ENV: env.SIGNALBOX_ENV ?? "" },
      grace: 2 * SECOND,
      signal: AbortSignal.any([stop, timeout]),
      onOutput: (chunk) => void (tail = (tail + chunk).slice(-TAIL_CHARACTERS)),
    });
    stop.throwIfAborted();
    if (exit.code === 0 && !timeout.aborted) return;
    const ending = timeout.aborted
      ? `it took more than ${durationText(TIMEOUT)}`
      : `it ended with ${exit.signal ?? `exit code ${exit.code}`}`;
    // Whole lines only, since half a secret would not be recognised.
    const lines = vault
      .redactor()
      .text(stripVTControlCharacters(tail).replaceAll("\0", "").replaceAll(`${scratch}/`, ""))
      .split(/[\r\n]+/)
      .slice(tail.length < TAIL_CHARACTERS ? 0 : 1)
      .filter(Boolean);
    throw new Error([`The setup failed: ${ending}.`, ...lines.slice(-LINES_SHOWN)].join("\n"));
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
