import { basename } from "node:path";
import { syntaxOf } from "../../../execution/jobs/process/bash.ts";

/** Cron ends a command at its first bare `%`. The rest is its input, in which each further one is a line break. */
function splitAtPercent(line: string): [command: string, input?: string] {
  const parts = [""];
  for (const [token] of line.matchAll(/\\.|./gs)) {
    if (token === "%") parts.push("");
    else parts[parts.length - 1] += token === "\\%" ? "%" : token;
  }
  const [command, ...input] = parts as [string, ...string[]];
  return input.length > 0 ? [command, input.join("\n").replace(/\n$/, "")] : [command];
}

/** Only what the shell acts on: no quoted text, escaped character or comment. */
const bare = (command: string): string =>
  command.replace(/\\.|'[^']*'|"(?:\\.|[^"\\])*"/gs, "_").replace(/(^|\s)#.*/s, "");

function isWhole(command: string): boolean {
  const rest = bare(command);
  return syntaxOf(command).length > 0 && !/['"]/.test(rest) && rest.split("`").length % 2 === 1;
}

/** The settings of a `script` task that does what cron does with this text. */
export function scriptOf(
  text: string,
  givenShell: string | undefined,
  note: (text: string) => void,
): string | { run: string; shell: string } {
  let [command, input] = splitAtPercent(text);
  if (input !== undefined && bare(`${command}%`).endsWith("%") && isWhole(command)) {
    note("Cron passes what follows a bare % as the command's input, and so does this script.");
  } else if (input !== undefined) {
    // In a comment, it made no difference.
    if (!isWhole(command))
      note(
        "Most crons cut the command at its bare %, which breaks it. It is kept whole, as BusyBox runs it.",
      );
    [command, input] = [text.replaceAll("\\%", "%"), undefined];
  }
  if (syntaxOf(command).length === 0) note("The command does not read as a shell's, so it may fail.");
  const syntax = bare(command);
  // These work only where sh is bash. Debian's sh would take `&>` for "run in the background".
  const needsBash = /&>|\[\[|<\(|<<<|(^|[;&|(]\s*)source\s/.test(syntax) || /\$\{?RANDOM\b/.test(command);
  const named = givenShell || "/bin/sh";
  const shell = basename(named) === "sh" && needsBash ? "/bin/bash" : named;
  const isBash = basename(shell) === "bash";

  // Cron carries on after a command that fails, and goes by the last command of a pipe.
  const lenient = [
    /;|(^|[&|(]\s*)(\.|source)\s/.test(command) && "+e",
    isBash && /(?<!\|)\|(?!\|)/.test(command) && "+o pipefail",
  ].filter(Boolean);
  const lines = lenient.length > 0 ? [`set ${lenient.join(" ")}`] : [];
  if (!/^cd\s+["']?[/~]/.test(command)) lines.push("cd ~");
  if (input === undefined) lines.push(command);
  else {
    let end = "INPUT";
    while (input.includes(end)) end += "_";
    lines.push(`{ ${command.trim()}`, `} <<'${end}'`, input, end);
  }
  if (/(?<![&<>|])&(?![&>])/.test(syntax)) {
    note("It starts something in the background. A task leaves nothing running, so the script waits for it.");
    lines.push("wait");
  }
  const run = lines.join("\n");
  return isBash && /^(\/usr)?\/bin\//.test(shell) ? run : { run, shell };
}

const RUNNERS =
  /^((ba|z|da)?sh|(python|php|ruby|perl|node)[\d.]*|java|env|nice|ionice|nohup|flock|sudo|timeout|chronic|exec|run|bundle|rake|npm|npx|uv|poetry|manage|artisan|console|run[-_](task|script|rake|parts))$/;
/** A wrapper with the words that are its own: a lock file, a user or a container. */
const WRAPPERS = [
  /\bflock(\s+(-\S+|[\d.]+))*\s+\S+/g,
  /\bsudo\s+-u\s+\S+/g,
  /\b(docker|podman)([ -]compose(\s+-[fp]\s+\S+)*)?\s+(exec|run)(\s+(-[uevw]|--name|--user|--env-file|--network)\s+\S+|\s+-\S+)*\s+[^-\s]\S*(?=\s+\w|\s+[./])/g,
];
const PREPARATION = /^(cd|test|\[\[?|sleep|\.|source|export|umask|set|command|mkdir)$/;

/** A name from what the command runs: `cd /srv && python manage.py send_digest` is `send-digest`. */
export function nameOf(text: string): string {
  const commands = WRAPPERS.reduce((rest, wrapper) => rest.replace(wrapper, ""), text)
    .replace(/\$\([^()]*\)|`[^`]*`/g, "$$")
    .replace(/%.*/s, "")
    .replace(/\d?&?>+&?\s*\S+|\s#.*/g, " ")
    .split(/[;&|(){}]+\s/)
    .map((command) => command.split(/\s+/).filter((word) => word && !/^\w+=/.test(word)));
  const words = commands.find(([first]) => first && !PREPARATION.test(first)) ?? commands[0]!;
  const stem = (word: string): string => basename(word.replace(/['"`]/g, "")).replace(/\.\w{1,4}$/, "");
  const at = words.findIndex((word) => !/^-|^\d+\w?$|\.lock$/.test(word) && !RUNNERS.test(stem(word)));
  const [program = words[0] ?? "", next = ""] = at < 0 ? [] : words.slice(at);
  // A subcommand, as in `certbot renew`. Anything less plain may be a key.
  const name = `${stem(program)} ${/^[a-z][a-z:_-]{1,24}$/.test(next) ? next : ""}`;
  const parts = name
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .match(/[a-z\d]+/g);
  return parts?.join("-").slice(0, 50) ?? "job";
}
