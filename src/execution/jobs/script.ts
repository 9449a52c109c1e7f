import { basename, resolve } from "node:path";
import { constants, open } from "node:fs/promises";
import { z } from "zod";
import type { JobType } from "../../definitions/job-type.ts";
import { osUser } from "../../definitions/schemas/fields.ts";
import { launcherFor } from "./process/other-user.ts";
import { strictBash, syntaxOf } from "./process/bash.ts";
import { processFields, runTaskProcess } from "./process/task-process.ts";
import { PermanentError } from "../../model/errors.ts";

const line = z.string().regex(/\S/, "The script is empty");
const shell = z
  .string()
  .regex(/\S/, "Name a shell, such as sh")
  .refine(
    (command) => !/\{0\}|\s-c\s*$/.test(command),
    "Leave out -c and {0}: the script is added as the last argument",
  )
  .optional()
  .describe("What runs the script, with any options. By default its #! line, or else bash");
const user = osUser.optional().describe('Who it runs as. The installation\'s "runAs" must allow it');
const schema = z.union([line, z.strictObject({ run: line, shell, user, ...processFields })]);

export type ScriptSettings = z.infer<typeof schema>;

const SHELLS = /^(ba|da|a|k|z)?sh$/;
/** Commands that read their argument as a shell script. */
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
async function refuseCrlfFiles(script: string, cwd: string): Promise<void> {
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

export const scriptJob: JobType<ScriptSettings, never> = {
  name: "script",
  schema,
  // People's text reaches a script through `env` alone, so it can never become part of a command.
  literal: true,
  async start(context) {
    const { settings } = context;
    const {
      run,
      shell: named,
      user: name,
      ...rest
    } = typeof settings === "string" ? { run: settings } : settings;
    const text = run.replaceAll("\r\n", "\n");
    const command = (named ?? /^#!(.*\S)/.exec(text)?.[1] ?? "/bin/bash").trim().split(/\s+/);
    const program = command.map((word) => basename(word)).find((word) => !/^(env$|-|\w+=)/.test(word)) ?? "";
    const launch = {
      script: 'exec "$@"',
      ...rest,
      launch: name ? await launcherFor(context, name) : undefined,
    };
    if (!SHELLS.test(program)) return runTaskProcess(context, { ...launch, args: command, source: text });
    await refuseCrlfFiles(text, resolve(context.projectDir, rest.cwd ?? "."));
    // Whichever shell it is, it stops at the first command that fails. A closing `-` would end its options too soon.
    const options = [...command.filter((word) => !/^--?$/.test(word)), "-e"];
    // bash gets a file, since with -c it forgets the background jobs that end before `wait`.
    if (program === "bash")
      return runTaskProcess(context, { ...launch, args: options, source: strictBash(text) });
    return runTaskProcess(context, { ...launch, args: [...options, "-c", text, "script"] });
  },
};
