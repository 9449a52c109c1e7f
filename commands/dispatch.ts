import { slash, suffixed } from "../blocks/environment.ts";
import { helpMessage, openFormMessage, verbHelpMessage } from "../blocks/help.ts";
import { LONGEST_BUTTON_VALUE, message, section } from "../blocks/layout.ts";
import { verbButton } from "../blocks/run-buttons.ts";
import { clip } from "../src/model/text/words.ts";
import { Refusal } from "../src/model/errors.ts";
import { didYouMean } from "../src/model/text/suggest.ts";
import { splitWords } from "../src/model/text/typed-words.ts";
import type { Context, Verb } from "./toolkit/feature.ts";
import { explain } from "./toolkit/refusals.ts";
import { subjectOfThread } from "../src/operations/runs/progress-messages.ts";

const ASKS_FOR_HELP = /^(help|--help|-h|\?)$/i;
const GREETING = /^(hi|hello|hey)( there)?[!.?]*$/i;
const SYNONYMS: Record<string, string> = {
  log: "logs",
  graph: "lineage",
  run: "trigger",
  retry: "rerun",
  "re-run": "rerun",
  unpause: "resume",
  stop: "cancel",
  status: "today",
  acknowledge: "ack",
};

/** Runs `/pipelines <verb> …`, or a verb's own slash command. */
export async function dispatch(
  verbs: Verb[],
  context: Context,
  command: string,
  text: string,
): Promise<void> {
  const typed = splitWords(text);
  // A pasted example brings its own command along.
  const pasted = typed[0]?.startsWith("/") ? typed.shift()! : command;
  const named = withoutSuffix(context, pasted.slice(1));
  const words = named === "pipelines" ? typed : [named, ...typed];
  try {
    await runVerb(
      verbs,
      {
        ...context,
        about: await subjectOfThread(context.services, context.actor, context.channelId, context.threadTs),
        ...(context.typedAs && { openModal: (title: string) => offerForm(context, title, words) }),
      },
      words,
    );
  } catch (error) {
    const fix = error instanceof Refusal && correction(words, error.message);
    if (!fix) throw error;
    const problem = explain(context.services, error);
    await context.reply(message(problem, [section(problem, verbButton(`Use ${fix.meant}`, fix.text))]));
  }
}

/** The command with a mistyped word put right. Parameters may hold secrets, which must not go into a button. */
function correction(words: string[], refusal: string): { meant: string; text: string } | undefined {
  const [, typo, meant] = /"([^"]+)"[^"]* Did you mean "([^"]+)"\?/.exec(refusal) ?? [];
  const at = words.findIndex((word) => word.toLowerCase() === typo?.toLowerCase());
  if (!meant || at < 0 || words.some((word) => /[="]/.test(word))) return undefined;
  const text = commandText(words.with(at, meant));
  return text.length <= LONGEST_BUTTON_VALUE ? { meant, text } : undefined;
}

function commandText(words: string[]): string {
  return words.map((word) => (/\s/.test(word) ? `“${word}”` : word)).join(" ");
}

/** The button repeats the command, less its secrets, which the form asks for. */
function offerForm({ services, reply }: Context, title: string, words: string[]): Promise<void> {
  const secrets = services.engine.lastPipelines.flatMap(({ params }) =>
    Object.keys(params)
      .filter((name) => params[name]!.type === "secret")
      .map((name) => name.toLowerCase()),
  );
  const joined = words.join("\0").replaceAll("\0=\0", "=").split("\0");
  const text = commandText(
    joined.filter((word) => !secrets.includes(/^(?:--)?([^=]*)=/.exec(word)?.[1]?.toLowerCase() ?? "")),
  );
  if (text.length <= LONGEST_BUTTON_VALUE) return reply(openFormMessage(title, text));
  throw new Refusal(
    "too_large",
    "That needs a form, and is too long to carry into one. Type it as a slash command.",
  );
}

async function runVerb(verbs: Verb[], context: Context, typed: string[]): Promise<void> {
  const [name = "today", ...words] = typed;
  if (ASKS_FOR_HELP.test(name)) {
    return context.reply(words[0] ? verbHelpMessage(findVerb(verbs, context, words[0])) : helpMessage(verbs));
  }
  const isPipeline = context.services.engine.lastPipelines.some(
    (pipeline) => pipeline.name === name.toLowerCase(),
  );
  if (isPipeline && !verbNamed(verbs, name)) {
    return findVerb(verbs, context, "show").run({ ...context, words: typed });
  }

  const meant = verbNamed(verbs, name) ? undefined : asCommand(verbs, context, typed);
  if (meant) return runVerb(verbs, context, meant);

  const verb = findVerb(verbs, context, name);
  if (words.length === 1 && ASKS_FOR_HELP.test(words[0]!)) return context.reply(verbHelpMessage(verb));
  const aloud = verb.answersAloud && context.typedAs === "mention";
  // Looking at a run must not wake its owners.
  const reply: Context["reply"] = aloud
    ? (answer) => context.announce(answer, { quiet: true })
    : context.reply;
  await verb.run({ ...context, aloud, reply, words });
}

/** What else people write in a message: a greeting, a slash command without its slash, or a verb with spaces for its hyphen. */
function asCommand(verbs: Verb[], context: Context, typed: string[]): string[] | undefined {
  if (GREETING.test(typed.join(" "))) return ["help"];
  const name = withoutSuffix(context, typed[0]!);
  if (name === "pipelines") return typed.slice(1);
  if (verbNamed(verbs, name)) return typed.with(0, name);
  const next = typed[1]?.toLowerCase() === "a" ? 2 : 1;
  const joined = verbNamed(verbs, `${name}-${typed[next]}`);
  return joined && [joined.name, ...typed.slice(next + 1)];
}

function withoutSuffix({ services }: Context, command: string): string {
  return command
    .toLowerCase()
    .replace(new RegExp(`${suffixed("", services.project.settings.slack.suffix)}$`), "");
}

function verbNamed(verbs: Verb[], typed: string): Verb | undefined {
  const name = typed.toLowerCase().replace(/^[-/]+|[?!.,]+$/g, "");
  return verbs.find((verb) => verb.name === name) ?? verbs.find((verb) => verb.name === SYNONYMS[name]);
}

function findVerb(verbs: Verb[], context: Context, typed: string): Verb {
  const verb = verbNamed(verbs, typed);
  if (verb) return verb;
  const known = ["help", ...[...verbs, ...context.services.engine.lastPipelines].map(({ name }) => name)];
  throw new Refusal(
    "invalid",
    `There is no command "${clip(typed, 60)}".${didYouMean(typed, known)} "${slash("pipelines")} help" lists them all.`,
  );
}
