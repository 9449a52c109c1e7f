import type { Problem } from "../../../definitions/project.ts";
import { groupedBy } from "../../../model/group-by.ts";
import type { NameUse, SlackIds } from "../../../model/slack-names.ts";
import type { Answer } from "../../../platform/slack/name-lookup.ts";
import { EMAIL_SCOPE } from "../../../platform/slack/scopes.ts";

const MOST_PLACES_OF_A_NAME = 5;

function verdictOn(
  name: string,
  answer: Answer | undefined,
  kept: string | undefined,
): [Problem["severity"], string] | undefined {
  if (kept) {
    if (!answer || !("id" in answer) || answer.id === kept) return undefined;
    return [
      "warning",
      `In Slack, ${name} is now ${answer.id}. Here it still means ${kept}, who had it first. Write the id that you mean.`,
    ];
  }
  if (answer && "id" in answer) return undefined;
  if (answer && "problem" in answer) return ["error", answer.problem];
  const reason = answer?.failure.reason ?? "no answer yet";
  if (reason === "missing_scope" && /^[^@#].*@/.test(name)) {
    const fix =
      'Paste what "signalbox manifest" prints into the app\'s settings and reinstall it, or write an @handle.';
    return ["error", `${name} cannot be looked up: the Slack app lacks the scope ${EMAIL_SCOPE}. ${fix}`];
  }
  return [
    "warning",
    `${name} could not be looked up in Slack (${reason}). It will count as soon as it has been.`,
  ];
}

/** What is wrong with each name, where it is written. `kept` has the ids that names were given earlier. */
export function nameProblems(
  uses: NameUse[],
  answers: ReadonlyMap<string, Answer>,
  kept: SlackIds,
): Problem[] {
  return [...groupedBy(uses, ({ name }) => name)].flatMap(([name, places]) => {
    const [severity, message] = verdictOn(name, answers.get(name), kept.get(name)) ?? [];
    if (!severity || !message) return [];
    return places
      .slice(0, MOST_PLACES_OF_A_NAME)
      .map(({ file, line }) => ({ file, line, message, severity }));
  });
}
