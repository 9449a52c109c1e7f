import { execFile } from "node:child_process";
import { resolve } from "node:path";
import { promisify } from "node:util";
import { z } from "zod";
import { json } from "../../definitions/schemas/fields.ts";
import { stringifyJson } from "../../model/json.ts";
import { asText } from "../../definitions/connections.ts";
import type { JobContext, JobType } from "../../definitions/job-type.ts";
import { cleanEnvironment, processFields, runTaskProcess } from "./process/task-process.ts";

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
    interpreter: z.string().min(1).optional().describe("python3 by default"),
    venv: z.string().min(1).optional().describe("A virtual environment's folder"),
    ...processFields,
  })
  .refine(({ file, call }) => !file !== !call, "Give either file or call")
  .refine(({ interpreter, venv }) => !(interpreter && venv), "Give either interpreter or venv");
const schema = z.union([z.string().min(1), options]);

export type PythonSettings = z.infer<typeof schema>;
type Options = z.infer<typeof options>;

// Every import here is paid for by every task, so the rarer ones wait until they are needed.
const CALLER = `
import atexit, json, os, sys, threading
def plain(value):
    for method in ("isoformat", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    import dataclasses, decimal, uuid
    if dataclasses.is_dataclass(value):
        return dataclasses.asdict(value)
    if isinstance(value, (set, frozenset)):
        return list(value)
    if isinstance(value, (decimal.Decimal, uuid.UUID, os.PathLike)):
        return str(value)
    raise TypeError("The function returned a %s, which JSON cannot hold" % type(value).__name__)
class LongFloat(float):
    def __repr__(self):
        return self.digits
def read_float(digits):
    if len(digits) < 16 or repr(float(digits)) == digits:
        return float(digits)
    number = LongFloat(digits)
    number.digits = digits
    return number
def dump(value, path):
    if isinstance(value, LongFloat):
        return value.digits
    if isinstance(value, float) and value - value != 0:
        raise ValueError("In the result, %s is %s, which JSON cannot hold" % (path.lstrip(".") or "the value", json.dumps(value)))
    if isinstance(value, dict):
        members = (json.dumps({key: 0})[1:-2] + dump(item, "%s.%s" % (path, key)) for key, item in value.items())
        return "{%s}" % ",".join(members)
    if isinstance(value, (list, tuple)):
        return "[%s]" % ",".join(dump(item, "%s[%d]" % (path, index)) for index, item in enumerate(value))
    if value is None or isinstance(value, (str, int, float)):
        return json.dumps(value)
    return dump(plain(value), path)
def fail():
    sys.stdout.flush()
    os._exit(1)
# Python exits with 0 after a thread's exception. Registered first, this runs last.
crashed = []
atexit.register(lambda: crashed and fail())
print_crash = getattr(threading, "excepthook", None)
def on_crash(crash):
    print_crash(crash)
    if crash.exc_type is not SystemExit and crash.thread and not crash.thread.daemon:
        crashed.append(True)
threading.excepthook = on_crash
output = os.environ["SIGNALBOX_OUTPUT"]
sys.path[0] = os.getcwd()
module, name = sys.argv.pop().split(":")
args = json.loads(sys.stdin.buffer.read(), parse_float=read_float)
__import__(module)
function = sys.modules[module]
for part in name.split("."):
    function = getattr(function, part)
try:
    result = function(**args) if isinstance(args, dict) else function(*args)
    if hasattr(result, "__await__"):
        import asyncio
        result = asyncio.run(result)
except SystemExit as stop:
    # An exit code has 8 bits, so the 256 of a failed os.system() would become 0.
    if isinstance(stop.code, int) and stop.code and stop.code % 256 == 0:
        sys.exit("The function exited with %d" % stop.code)
    raise
if result is not None:
    with open(output, "w") as file:
        file.write(dump(result, ""))
`;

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

function optionsOf(settings: PythonSettings): Options {
  if (typeof settings !== "string") return settings;
  return /^[^/]+:[^/]+$/.test(settings) ? { call: settings } : { file: settings };
}

export const pythonJob: JobType<PythonSettings, never> = {
  name: "python",
  schema,
  // What runs is the definition's choice. Only its arguments can come from a person.
  literal: ["file", "call", "interpreter", "venv", "cwd"],
  async start(context) {
    const settings = optionsOf(context.settings);
    const { file, call, args = [], venv, cwd, grace } = settings;
    const interpreter = await interpreterOf(settings, context);
    const activate = venv ? 'export VIRTUAL_ENV="${1%/bin/python}" PATH="${1%/python}:$PATH"; ' : "";
    const program = call
      ? { args: [interpreter, "-c", CALLER, call], input: stringifyJson(args) }
      : { args: [interpreter, "--", file!, ...commandLineOf(args)] };
    const script = `${activate}exec "$@"`;
    return runTaskProcess(context, { script, ...program, cwd, grace, isPython: true });
  },
};
