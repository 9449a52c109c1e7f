import { basename, resolve } from "node:path";
import { z } from "zod";
import type { JobType } from "../../definitions/job-type.ts";
import { strictBash } from "./process/bash.ts";
import { refuseCrlfFiles } from "./process/line-endings.ts";
import { processFields, runTaskProcess } from "./process/task-process.ts";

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
const schema = z.union([line, z.strictObject({ run: line, shell, ...processFields })]);

export type ScriptSettings = z.infer<typeof schema>;

const SHELLS = /^(ba|da|a|k|z)?sh$/;

export const scriptJob: JobType<ScriptSettings, never> = {
  name: "script",
  schema,
  // People's text reaches a script through `env` alone, so it can never become part of a command.
  literal: true,
  async start(context) {
    const { settings } = context;
    const { run, shell: named, ...rest } = typeof settings === "string" ? { run: settings } : settings;
    const text = run.replaceAll("\r\n", "\n");
    const command = (named ?? /^#!(.*\S)/.exec(text)?.[1] ?? "/bin/bash").trim().split(/\s+/);
    const program = command.map((word) => basename(word)).find((word) => !/^(env$|-|\w+=)/.test(word)) ?? "";
    const launch = { script: 'exec "$@"', ...rest };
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
