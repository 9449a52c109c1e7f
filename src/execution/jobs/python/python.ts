import { execFile } from "node:child_process";
import { realpath } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { z } from "zod";
import { json } from "../../../definitions/schemas/fields.ts";
import { stringifyJson } from "../../../model/json.ts";
import { asText } from "../../../definitions/connections.ts";
import type { JobContext, JobType } from "../../../definitions/job-type.ts";
import { type Exit, type GroupRequest, runGroup } from "../process/group.ts";
import { cleanEnvironment, processFields, runTaskProcess } from "../process/task-process.ts";
import { type Channel, openChannel } from "./channel.ts";
import { runInFork } from "./parents.ts";

const options = z
  .strictObject({
    file: z.string().min(1).optional().describe("A program to run"),
    call: z
      .string()
      .regex(/^[\p{L}\w.]+:[\p{L}\w.]+$/u, "Write it as module:function, such as optimiser.run:main")
      .optional(),
    args: z
      .union([z.array(json), z.record(z.string(), json)])
      .optional()
      .describe("A list is positional. A map gives keywords to a call, and --name=value to a file"),
    preload: z
      .array(
        z
          .string()
          .regex(
            /^[\p{L}\w.]+(:[\p{L}\w.]+)?$/u,
            "Name a module, such as pandas, or a function to call, such as django:setup",
          ),
      )
      .optional()
      .describe("Modules to import once. Each task is then a fresh fork"),
    interpreter: z.string().min(1).optional().describe("python3 by default"),
    venv: z.string().min(1).optional().describe("A virtual environment's folder"),
    ...processFields,
  })
  .refine(({ file, call }) => !file !== !call, "Give either file or call")
  .refine(({ interpreter, venv }) => !(interpreter && venv), "Give either interpreter or venv");
const schema = z.union([z.string().min(1), options]);

export type PythonSettings = z.infer<typeof schema>;
type Options = z.infer<typeof options>;

/** Goes on `PYTHONPATH`, so that `import signalbox` needs nothing installed. */
const GLUE = fileURLToPath(new URL("glue", import.meta.url));

const defaultInterpreters = new Map<string, Promise<string>>();

/** Asks once a folder where `python3` leads: a version manager's shim takes ten times as long to start as Python. */
function defaultInterpreter(cwd: string): Promise<string> {
  let found = defaultInterpreters.get(cwd);
  if (!found) {
    const question = ["-c", "import sys; print(sys.executable)"];
    found = promisify(execFile)("python3", question, { cwd, env: cleanEnvironment(), timeout: 30_000 }).then(
      ({ stdout }) => stdout.trim(),
      () => (defaultInterpreters.delete(cwd), "python3"),
    );
    defaultInterpreters.set(cwd, found);
  }
  return found;
}

async function interpreterOf(
  { interpreter, venv, cwd }: Options,
  context: JobContext<unknown>,
): Promise<string> {
  if (venv) return resolve(context.projectDir, venv, "bin/python");
  if (interpreter) return interpreter.includes("/") ? resolve(context.projectDir, interpreter) : interpreter;
  const steersTheSearch = Object.keys(context.env).some((name) => /^(PATH$|PYENV_|ASDF_|MISE_)/.test(name));
  return steersTheSearch ? "python3" : defaultInterpreter(resolve(context.projectDir, cwd ?? "."));
}

function commandLineOf(args: NonNullable<Options["args"]>): string[] {
  if (Array.isArray(args)) return args.map(asText);
  return Object.entries(args).map(([name, value]) => `--${name}=${asText(value)}`);
}

/** Where Python looks first for a program's imports. A file that is missing is reported when it is run. */
async function folderOf(file: string): Promise<string> {
  return dirname(await realpath(file).catch(() => file));
}

function optionsOf(settings: PythonSettings): Options {
  if (typeof settings !== "string") return settings;
  return /^[^/]+:[^/]+$/.test(settings) ? { call: settings } : { file: settings };
}

export const pythonJob: JobType<PythonSettings, never> = {
  name: "python",
  schema,
  // What runs is the definition's choice. Only its arguments can come from a person.
  literal: ["file", "call", "preload", "interpreter", "venv", "cwd"],
  async start(context) {
    const settings = optionsOf(context.settings);
    const { file, call, args = [], preload, venv, cwd, grace } = settings;
    const interpreter = await interpreterOf(settings, context);
    const activate = venv ? 'export VIRTUAL_ENV="${1%/bin/python}" PATH="${1%/python}:$PATH"; ' : "";
    const argv = call ? [] : [file!, ...commandLineOf(args)];
    const mainOf = (module: string): string[] => [interpreter, "-c", `__import__("${module}").main()`];
    const program = call
      ? { args: [...mainOf("_signalbox_call"), call], input: stringifyJson(args) }
      : { args: [interpreter, "--", ...argv] };
    let channel: Channel | undefined;

    async function launch(given: GroupRequest, scratch: string): Promise<Exit> {
      const socket = join(scratch, "socket");
      const PYTHONPATH = [given.env.PYTHONPATH, GLUE].filter(Boolean).join(":");
      const request = { ...given, env: { ...given.env, PYTHONPATH, SIGNALBOX_SOCKET: socket } };
      channel = await openChannel(socket, context);
      try {
        if (!preload) return await runGroup(request);
        const path = file ? await folderOf(resolve(request.cwd, file)) : request.cwd;
        const task = call ? { call, args } : { argv };
        return await runInFork(context, { preload, path }, task, {
          ...request,
          args: mainOf("_signalbox_parent"),
        });
      } finally {
        await channel.close();
      }
    }

    const script = `${activate}exec "$@"`;
    const outcome = await runTaskProcess(context, { script, ...program, cwd, grace, isPython: true, launch });
    // A subprocess may have raised it, and the task then failed for another reason.
    const isPermanent =
      outcome.state === "failed" &&
      channel?.permanent &&
      outcome.error.split("\n")[0]!.includes(channel.permanent);
    return isPermanent ? { ...outcome, permanent: true } : outcome;
  },
};
