import { spawn } from "node:child_process";
import type { Socket } from "node:net";

// A worker that is killed cannot stop its children, so one small shell outlives it to do that. It keeps a list of
// process groups, and kills them all when its input closes: which happens however the worker ends.
const GUARDIAN = `
groups=" "
while read -r verb id; do
  case "$verb$groups" in
    add*) groups="$groups$id " ;;
    drop*" $id "*) groups="\${groups%% $id *} \${groups#* $id }" ;;
  esac
done
for id in $groups; do kill -KILL "-$id"; done`;

/**
 * What a new group's shell runs first, with the guardian's input as descriptor 3. The input stays open until the
 * group is listed, so there is no moment at which the worker's death would leave it behind.
 */
export const ENLIST = "echo add $$ >&3; exec 3>&-;";

const groups = new Set<number>();
let input: Socket | undefined;

export function guardianInput(): Socket {
  if (input) return input;
  const guardian = spawn("/bin/sh", ["-c", GUARDIAN, "signalbox-guardian"], {
    detached: true,
    env: {},
    stdio: ["pipe", "ignore", "ignore"],
  });
  guardian.once("error", () => (input = undefined));
  guardian.once("exit", () => {
    input = undefined;
    if (groups.size > 0) guardianInput();
  });
  guardian.unref();
  input = guardian.stdin as Socket;
  // A write fails only when the guardian is gone, and its successor is told of every group.
  input.on("error", () => {}).unref();
  for (const id of groups) input.write(`add ${id}\n`);
  return input;
}

/** Call the result once the group is gone: its id may then be given to someone else's process. */
export function guard(id: number): () => void {
  groups.add(id);
  return () => {
    groups.delete(id);
    input?.write(`drop ${id}\n`);
  };
}
