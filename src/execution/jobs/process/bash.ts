import { forEachChild, parse, type SyntaxNode } from "unbash";

// One line, so that bash's messages give the script's own line numbers.
const PRELUDE = [
  "set -o pipefail",
  // So that `dirname "$0"` is the task's folder, not the temporary one.
  "BASH_ARGV0=script",
  // Without it `$(a; b)` carries on after `a` fails. macOS's bash 3 lacks it.
  "shopt -s inherit_errexit 2>/dev/null || :",
  // Aliases work in sh scripts, so they do here too.
  "shopt -s expand_aliases",
  // A writer that is ended by SIGPIPE (141) was only cut short by a reader that had enough.
  "_signalbox_writer() { local last=$?; trap '{ exit 0; } 2>/dev/null' PIPE; trap '{ (($? != 141)) || exit 0; } 2>/dev/null' EXIT; return $last; }",
  // These fail without a word, and whatever was printed last would be taken for the cause. $3 holds the statuses of the
  // whole pipe, since an earlier command that failed has its own message.
  `_signalbox_failed() { [[ $- == *e* && ($2 == '[['* || $2 == '(('* || $3 =~ ^(0\\ )*1$ || $2 == timeout\\ * && $3 == *124) ]] || return 0; case $2 in test\\ *|\\[*|\\(\\(*|grep\\ *|cmp\\ *|diff\\ *|timeout\\ *) [[ $2 == timeout* && $3 != *124 ]] || echo "script: line $1: failed: $2" >&2;; esac; }`,
  `trap '{ _signalbox_failed $LINENO "$BASH_COMMAND" "\${PIPESTATUS[*]}" 2>&3; } 3>&2 2>/dev/null' ERR`,
  // A bare `wait` would succeed whatever became of the jobs. One that the script has ended itself is no failure.
  'kill() { [[ ${1-} == -0 ]] || _signalbox_killed+=" $* "; builtin kill "$@"; }',
  "wait() { if (($#)); then builtin wait \"$@\"; return; fi; local job code worst=0 IFS=$'\\n'",
  // Through a file beside the script, since `$(jobs -p)` leaves out those that have ended.
  'local list="$BASH_SOURCE.jobs${BASHPID-}"; jobs -p >| "$list"',
  'for job in $(< "$list"); do code=0; builtin wait "$job" || code=$?; ((code == 0 || code == 143)) || [[ $code -gt 128 && ${_signalbox_killed-} == *[[:space:]]$job[[:space:]]* ]] || worst=$code; done',
  "builtin wait; return $worst; }",
].join("; ");

/** Commands that would answer differently from inside a group. They write too little to be cut short. */
const ABOUT_THE_SHELL = /^(jobs|trap)\b|PIPESTATUS|\$_\b/;

/** Every part of a script, outer ones first. None if it does not parse, which the shell will then explain. */
export function syntaxOf(script: string): SyntaxNode[] {
  const nodes: SyntaxNode[] = [];
  function visit(node: SyntaxNode): void {
    // The positions in backticks with escapes are not those of the script.
    if (node.type === "Script" && (node.errors?.length || node.source !== undefined)) return;
    nodes.push(node);
    forEachChild(node, visit);
  }
  visit(parse(script));
  return nodes;
}

/**
 * The script, made to fail when any command of a pipe does. `pipefail` alone would also fail `sort big | head -1`, and
 * make `if cat big | grep -q x` false, so each command that writes to a pipe is put in a group that forgives SIGPIPE.
 */
export function strictBash(script: string): string {
  const insertions = syntaxOf(script)
    .flatMap((node) => (node.type === "Pipeline" ? node.commands.slice(0, -1) : []))
    .filter(({ type, pos, end }) => type !== "Command" || !ABOUT_THE_SHELL.test(script.slice(pos, end)))
    .flatMap(({ pos, end }) => [
      { at: pos, text: " { { _signalbox_writer && :; } 2>/dev/null; " },
      { at: end, text: "; }" },
    ])
    .sort((a, b) => a.at - b.at);
  const pieces = insertions.map(({ at, text }, index) => script.slice(insertions[index - 1]?.at, at) + text);
  // bash would silently ignore a script's own value for it.
  const freed = /\bGROUPS=/.test(script) ? "unset GROUPS; " : "";
  return `${PRELUDE}; ${freed}${pieces.join("")}${script.slice(insertions.at(-1)?.at)}`;
}
