import type { Exit } from "./group.ts";

// Programs seldom end on their error: a stack, a summary or a shutdown hook follows it. These rules go by the shapes
// that many tools share, and name a tool only where it has words of its own.

const anyOf = (...patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join("|"));

const TIMESTAMP = /^\[?(\d{2,4}[-/]\d\d[-/]\d\d[ T])?\d\d:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:?\d\d)?\]?( -)? */;

/** Says that something failed, or what happened next, but not why. */
const AFTERMATH = anyOf(
  /^\W*$/,
  /^(\S+ ){0,2}\[?(TRACE|DEBUG|INFO|NOTICE|WARN|WARNING)\b|^(\S+: )?([Ww]arning|note|hint)\b/,
  /^(LINE \d+|DETAIL|HINT|CONTEXT|QUERY|STATEMENT|Calls|In addition|Stack trace|Traceback)\b/,
  /^(Node\.js v\d|\(Use `node |exit status \d|Execution halted|goroutine \d|Done\. PASS=|Ran \d+ tests?|FAILED \(|npm (error|ERR!|notice))/,
  /^g?make(\[\d+\])?: (\*\*\* \[.*\] Error \d|Leaving|Entering|\*\*\* Waiting)/,
  /^(Completed with \d|Finished running|\d+ (errors?|warnings?)\b|=+ .* =+$)/,
  /^(\S+:? ){0,3}(failed|FAILED|FAILURE)( in \S+| with (exit )?(code|status) \d+)?[.!]?$/,
  /Error is not recoverable|Exiting with failure status|aborting due to|[Cc]ompilation (failed|terminated)|write error: Broken pipe/,
);

/** An error in the form that a language or tool gives its own. */
const STATED = anyOf(
  // Python, JavaScript, the JVM and PHP: the exception's type, then its message.
  /^(Exception in thread ".*?" |Caused by: |Uncaught |: )?([\w$]+\.)*([A-Z][\w$]*)?(Error|Exception)( \[\w+\])?(:|$)/,
  /^(PHP )?(Fatal|Parse) error:|\([\w:]*(Error|Exception)\)$/,
  /^(panic|fatal error): |^thread '.*' .*panicked at/,
  /^Error in .* :( |$)/,
  // Compilers, git, psql and most command-line tools.
  /^(\S+: ?){0,3}(error|fatal)(\[\w+\])?: |^(psql:\S* )?(ERROR|FATAL):  |^ERROR \d+ \(\w+\)/,
  /^curl: \(\d+\)|^g?make(\[\d+\])?: \*\*\* |^\S+: line \d+: /,
  /^[\w./-]+: .*(No such file|Permission denied|not found|No space left)/,
);
/** dbt says where, and then what on the next line. */
const DBT =
  /^(\w+ Error|Failure) in (model|test|seed|snapshot|macro|source|operation) |^(Compilation|Runtime|Database|Parsing) Error$/;
/** An exception within another: Node's cause, and a member of a Python exception group. */
const NESTED = /^\s+(\[cause\]:|\|) (?=[\w.]*(Error|Exception)\b)/;
const COMPLAINT =
  /\b(error|fatal|critical|fail(ed|ure)|cannot|can't|could ?n[o']t|unable|denied|refused|invalid|missing|timed out|no|not|rejected|mismatch|exceed(s|ed)|is empty|too \w+)\b/i;
/** Words with which a script passes on a failure, and which add nothing to the error above them. */
const PASSED_ON =
  /\b((fail(ed|ure|ing)|abort(ed|ing))(?!.*(: | because ))|exit(ed|ing)?|giving up|above|(on|at) line|occurred|went wrong|retry(ing)?|continuing|ignor(ed|ing))\b/i;
/** How a program introduces a traceback that it has caught. */
const LOGGED = /\b(ERROR|WARN|WARNING)\b|[Rr]etrying/;

/** After this many lines of other output, the program had got over an error. */
const STILL_RECENT = 25;
const COMPLAINTS_WITHIN = 5;
const LONGEST_LOOKED_AT = 1000;

export interface CauseLine {
  text: string;
  /** Where it is among the lines. */
  index: number;
  /** False when it is only the last thing that was said. */
  isError: boolean;
}

/** The line that states the error, among the last that a failed program printed. Blank lines are left out by the caller. */
export function causeIn(printed: string[]): CauseLine | undefined {
  const lines = printed.map((line) => line.replace(TIMESTAMP, "").replace(NESTED, ""));
  function causeAt(index: number, isError: boolean): CauseLine {
    const line = lines[index]!.trim();
    const rest = line.endsWith(":") || DBT.test(line) ? lines[index + 1]?.trim() : undefined;
    const text = rest ? `${line.replace(/ ?:$/, "")}: ${rest}` : line;
    return { text: text.replace(/^(Caused by)?: /, ""), index, isError };
  }

  /** An error and, later, a complaint in plain words. The program may have handled the first, or be reporting it. */
  function eitherOf(error: number, complaint: number, linesSinceError: number): CauseLine {
    const [earlier, later] = [causeAt(error, true), causeAt(complaint, true)];
    const isAdvice = complaint !== last && !/^\W*(ERROR|FATAL|CRITICAL)\b/.test(later.text);
    if (isAdvice || PASSED_ON.test(later.text) || earlier.text.includes(later.text)) return earlier;
    const wentOn = linesSinceError > linesSinceComplaint + 1;
    return wentOn ? later : { ...earlier, text: `${later.text.replace(/\.$/, "")}, after: ${earlier.text}` };
  }

  let linesSinceComplaint = 0;
  let complaint: number | undefined;
  let last: number | undefined;
  for (let index = lines.length - 1, passed = 0; index >= 0 && passed < STILL_RECENT; index -= 1) {
    const line = lines[index]!.slice(0, LONGEST_LOOKED_AT);
    if (DBT.test(line.trim())) return causeAt(index, true);
    if (/^\s/.test(line)) continue;
    // A Python exception may have any name, so it is known by its place after the frames.
    const heading = /^\s/.test(lines[index - 1] ?? "")
      ? lines.slice(0, index).findLastIndex((above) => !/^\s/.test(above))
      : -1;
    const endsTraceback = lines[heading]?.startsWith("Traceback (most recent") ?? false;
    if (!endsTraceback && AFTERMATH.test(line) && !/^\w*(Error|Exception):/.test(line)) continue;
    if (endsTraceback || STATED.test(line)) {
      const caught = endsTraceback && LOGGED.test(lines[heading - 1] ?? "");
      if (caught && complaint === lines.length - 1) return causeAt(complaint, true);
      return complaint === undefined ? causeAt(index, true) : eitherOf(index, complaint, passed);
    }
    const complains = COMPLAINT.test(line) && !/\b(0|no) (errors|fail)/i.test(line);
    if (complains && complaint === undefined && passed < COMPLAINTS_WITHIN)
      [complaint, linesSinceComplaint] = [index, passed];
    last ??= index;
    passed += 1;
  }
  if (complaint !== undefined) return causeAt(complaint, true);
  return lines.length > 0 ? causeAt(last ?? lines.length - 1, false) : undefined;
}

const HEADING = "Traceback (most recent call last):";

/** The last Python traceback in a log, with its exception moved to the first line as the cause. */
export function tracebackIn(lines: string[]): string | undefined {
  const start = lines.findLastIndex((line) => line.endsWith(HEADING));
  if (start < 0) return undefined;
  // An alert has room for few lines, and its carets would not line up once it wraps. The log has the whole.
  const frames = lines
    .slice(start + 1)
    .filter((line) => !/^ +[~^]+$/.test(line))
    .map((line) => line.replace(/^( +File ")[^"]*\/(site|dist)-packages\//, "$1"));
  const exception = frames.find((line) => !line.startsWith(" "));
  return exception && [exception, HEADING, ...frames].join("\n");
}

const LINES_IN_ERROR = 15;
/** How a shell reports a child that SIGKILL ended. */
const KILLED = 137;
/** What Linux and the shells say of a `#!` line that ends in a CR. */
const MAY_BE_CRLF = /required file not found|bad interpreter|\\r['’]/;

/** A failed process's error: the cause, and then the lines around it. */
export function describeFailure(exit: Exit, lines: string[], isPython: boolean): string {
  const cause = causeIn(lines);
  if ((exit.signal || exit.code === KILLED) && !cause?.isError) {
    const signal = exit.signal ?? "SIGKILL";
    const guess = signal === "SIGKILL" ? ", perhaps because it ran out of memory" : "";
    return [`The process was killed by ${signal}${guess}`, ...lines.slice(-LINES_IN_ERROR)].join("\n");
  }
  const ending = exit.signal ? `killed by ${exit.signal}` : `exit code ${exit.code}`;
  if (!cause) return `The process failed without a message (${ending})`;
  const traceback = isPython && !exit.signal ? tracebackIn(lines) : undefined;
  if (traceback?.startsWith(`${cause.text}\n`)) return traceback;
  const hint = MAY_BE_CRLF.test(cause.text)
    ? ". Is its #! line wrong, or was it saved with Windows line endings (CRLF)?"
    : "";
  const from = Math.max(Math.min(cause.index - 3, lines.length - LINES_IN_ERROR), 0);
  const around = lines.length > 1 ? lines.slice(from, from + LINES_IN_ERROR) : [];
  return [`${cause.text}${hint} (${ending})`, ...around].join("\n");
}
