// Runs a script as another user of the worker's machine.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { chmod, chown, lstat, readdir } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import type { JobContext } from "../../../definitions/job-type.ts";
import { PermanentError } from "../../../model/errors.ts";
import { runAsProblem } from "../../../model/settings.ts";
import { openToOtherUsers } from "../../releases/folders.ts";
import { type Exit, type GroupRequest, runGroup } from "./group.ts";
import { cleanEnvironment, type TaskProcess } from "./task-process.ts";

interface Account {
  name: string;
  uid: number;
  gid: number;
  home: string;
}

/** Node can set a child's user, but not the other groups that the user is in. */
const SETPRIV = ["/usr/bin/setpriv", "/bin/setpriv"];
/** A variable such as LD_PRELOAD must mean nothing to the programs that still run as root. */
const HELD = "SIGNALBOX_HELD_";

/** Through `getent`, so that users from LDAP and the like are found. */
async function accountOf(name: string): Promise<Account> {
  const { stdout } = await promisify(execFile)("getent", ["passwd", name], {
    env: cleanEnvironment(),
    timeout: 30_000,
  }).catch((error: { code?: unknown }) => {
    if (error.code === 2) throw new PermanentError(`This worker's machine has no user "${name}".`);
    throw error;
  });
  const [, , uid, gid, , home = "/"] = stdout.split(":");
  return { name, uid: Number(uid), gid: Number(gid), home };
}

async function runAs(
  account: Account,
  setpriv: string,
  request: GroupRequest,
  scratch: string,
): Promise<Exit> {
  const { name, uid, gid } = account;
  for (const file of [...(await readdir(scratch)), ""]) await chown(join(scratch, file), uid, gid);
  const restore = Object.keys(request.env).map(
    (key) => `export ${key}="$${HELD}${key}"; unset ${HELD}${key};`,
  );
  const switching = [setpriv, `--reuid=${uid}`, `--regid=${gid}`, "--init-groups", "--"];
  const exit = await runGroup({
    ...request,
    script: 'exec "$@"',
    args: [...switching, "/bin/sh", "-ec", [...restore, request.script].join(" "), "script", ...request.args],
    env: Object.fromEntries(Object.entries(request.env).map(([key, value]) => [HELD + key, value])),
  });
  // Root reads the output next, so it must not be a link to a file that the user cannot read.
  await chown(scratch, 0, 0);
  await chmod(scratch, 0o700);
  const output = await lstat(request.env.SIGNALBOX_OUTPUT!).catch(() => undefined);
  if (output && (!output.isFile() || output.uid !== uid))
    throw new PermanentError(`$SIGNALBOX_OUTPUT must be a plain file that ${name} owns.`);
  return exit;
}

/** Undefined if the worker is that user already. Throws a `PermanentError` if it may not or cannot switch. */
export async function launcherFor(
  context: JobContext<unknown>,
  name: string,
): Promise<TaskProcess["launch"]> {
  // Asked again here, since a deployed project is not checked again when the installation withdraws a user.
  const refused = runAsProblem(context.services.project.settings, name);
  if (refused) throw new PermanentError(refused);
  const cannot = (why: string): PermanentError =>
    new PermanentError(
      `This worker cannot run it as ${name}: ${why}. Give the task the "queue" of one that can.`,
    );
  if (process.platform !== "linux") throw cannot("that works only on Linux");
  const account = await accountOf(name);
  if (account.uid === process.geteuid!()) return undefined;
  if (process.geteuid!() !== 0) throw cannot("only a worker that runs as root can switch user");
  const setpriv = SETPRIV.find((path) => existsSync(path));
  if (!setpriv) throw cannot("it lacks setpriv, which is in util-linux");
  await openToOtherUsers(context.projectDir);
  const own = { HOME: account.home, USER: name, LOGNAME: name };
  const defaults = Object.fromEntries(Object.entries(own).filter(([key]) => !(key in context.env)));
  return (request, scratch) =>
    runAs(account, setpriv, { ...request, env: { ...request.env, ...defaults } }, scratch);
}
