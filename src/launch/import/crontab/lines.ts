import { Refusal } from "../../../model/errors.ts";

/** A line that runs something, with what the lines above it have set. */
export interface CronJob {
  line: number;
  /** Five fields, or a word such as `@daily`. */
  when: string;
  /** Only in a system crontab. */
  user?: string;
  command: string;
  variables: ReadonlyMap<string, string>;
  /** The comment straight above it. */
  comment?: string;
}

export interface Crontab {
  jobs: CronJob[];
  /** Lines that cron would refuse too. They are not quoted, since one may hold a password. */
  unread: { line: number; problem: string }[];
}

/** A system crontab, such as /etc/crontab, has a user's name before each command. */
export type Format = "user" | "system";

const MOST_LINES = 10_000;
const LONGEST_LINE = 10_000;
const MOST_VARIABLES = 200;

const VARIABLE = /^(["']?)([A-Za-z_]\w*)\1\s*=\s*(.*)$/s;
// A leading dash, and -n, -q or -s before the command, only change what cron logs and mails.
const JOB = /^-?(@\w+|[\d*~]\S*(?:\s+[\d*~]\S*)(?:\s+[\w*~?][\w*~,/#-]*){3})\s+(?:-[nqs]\s+)*(\S.*)$/s;
const USER = /^([a-z_][\w.-]*)(?::[\w.-]+)?\s+(?:-[nqs]\s+)*(\S.*)$/is;
const ACCOUNTS = /^(root|www-data|nobody|daemon|ubuntu|ec2-user|pi)$/;
const PROGRAMS =
  /^((ba|z|da)?sh|(python|php|ruby|perl)[\d.]*|node|java|cd|test|source|export|env|nice|flock|sudo|timeout|sleep|echo|date|find|rm|cp|tar|rsync|curl|wget|docker|make|npm|bundle|psql|pg_dump|mysqldump|certbot|crontab|run-parts|systemctl)$/;
/** A ruler, the names of the fields, or a job that is switched off. */
const NO_DESCRIPTION = /^[^\p{L}]*$|^(m|min|minute)\s+(h|hour)\b|^[|*@]|^[\d*]\S*\s+[\d*]|^\w+=/iu;

export function readLines(text: string, format: Format | undefined): Crontab {
  const lines = text.split(/\r\n?|\n/).map((line) => line.trim());
  if (lines.length > MOST_LINES)
    throw new Refusal("too_large", `A crontab may have ${MOST_LINES} lines at most.`);
  const crontab: Crontab = { jobs: [], unread: [] };
  let variables = new Map<string, string>();
  let comments: string[] = [];
  for (const [index, written] of lines.entries()) {
    const line = index + 1;
    if (written.length > LONGEST_LINE)
      throw new Refusal("too_large", `Line ${line} is longer than ${LONGEST_LINE} characters.`);
    if (/(?!\t)\p{Cc}/u.test(written))
      throw new Refusal(
        "invalid",
        `Line ${line} holds a control character, such as a terminal's colour code. Remove it.`,
      );
    if (written.startsWith("#")) {
      const comment = written.replace(/^#+\s*/, "");
      comments = NO_DESCRIPTION.test(comment) ? [] : [...comments.slice(-5), comment];
      continue;
    }
    const [, , name, value] = VARIABLE.exec(written) ?? [];
    const [, when, command] = JOB.exec(written) ?? [];
    if (name) {
      variables = new Map(variables).set(name, value!.replace(/^(["'])(.*)\1$/s, "$2"));
      if (variables.size > MOST_VARIABLES)
        throw new Refusal("too_large", `A crontab may set ${MOST_VARIABLES} variables at most.`);
    } else if (command && /^[\d*?][\d*,/-]*\s/.test(command)) {
      crontab.unread.push({ line, problem: "It has more than five time fields. Drop its seconds or years." });
    } else if (when && command) {
      // A longer comment is the file's own introduction.
      const comment = (comments.length <= 5 && comments.join(" ")) || undefined;
      crontab.jobs.push({ line, when, command, variables, comment });
    } else if (written) {
      crontab.unread.push({ line, problem: "It is neither NAME=value nor five time fields and a command." });
    }
    comments = [];
  }
  return (format ?? formatOf(crontab.jobs)) === "system" ? withUsers(crontab) : crontab;
}

function formatOf(jobs: CronJob[]): Format {
  const words = jobs.map(({ command }) => USER.exec(command)?.[1]);
  const isAccount = words.some((word) => word && ACCOUNTS.test(word));
  const isProgram = words.some((word) => !word || PROGRAMS.test(word));
  if (jobs.length === 0 || isAccount !== isProgram) return isAccount ? "system" : "user";
  const doubtful = isAccount ? words.findIndex((word) => word && ACCOUNTS.test(word)) : 0;
  throw new Refusal(
    "invalid",
    `On line ${jobs[doubtful]!.line}, "${words[doubtful]}" could be a user or a program. Add --format system if each line names a user, as in /etc/crontab, or else --format user.`,
  );
}

function withUsers({ jobs, unread }: Crontab): Crontab {
  const named = jobs.flatMap((job) => {
    const [, user, command] = USER.exec(job.command) ?? [];
    if (command) return { ...job, user, command };
    unread.push({ line: job.line, problem: "A system crontab needs a user before the command." });
    return [];
  });
  return { jobs: named, unread };
}
