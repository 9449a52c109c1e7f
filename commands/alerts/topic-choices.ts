import { topicChoice } from "../../blocks/alerts/forms.ts";
import { coverageText } from "../../blocks/alerts/subscriptions.ts";
import { type Choice, LONGEST_OPTION } from "../../blocks/layout.ts";
import { coverageOf, namesIn, scopeOfPrefix } from "../../src/model/grammar/topics.ts";
import { matchesPattern } from "../../src/model/text/pattern.ts";
import { topicText, type Topic, PARTITION_SCOPE } from "../../src/model/subscription.ts";
import { nearest } from "../../src/model/text/suggest.ts";
import type { OptionsContext } from "../toolkit/feature.ts";
import { isLabelKind } from "../../src/model/labels.ts";

/** So that a thousand pipelines leave room in Slack's hundred options for teams and partitions. */
const MOST = { team: 15, tag: 10, pipeline: 50, [PARTITION_SCOPE]: 20 } as const;

/** What was typed as a pattern, then teams, tags, pipelines with the person's own first, and partitions. */
export async function topicChoices({ readCatalog, actor, query }: OptionsContext): Promise<Choice[]> {
  const catalog = await readCatalog();
  const typed = query.trim().toLowerCase();
  const ids = [actor.id, ...(actor.kind === "slack" ? actor.groups : [])];
  const isOwn = ({ target }: Topic): boolean =>
    catalog.pipelines.get(target)?.owners.some((id) => ids.includes(id)) ?? false;
  const [teams = [], tags = [], pipelines = [], keys = []] = (
    ["team", "tag", "pipeline", PARTITION_SCOPE] as const
  ).map((scope) =>
    namesIn(catalog, scope)
      .map((target): Topic => ({ scope, target }))
      .filter((topic) => matchesPattern(`*${typed.replaceAll(" ", "*")}*`, topicText(topic)))
      .sort(
        (a, b) =>
          Number(b.target === typed) - Number(a.target === typed) || Number(isOwn(b)) - Number(isOwn(a)),
      )
      .slice(0, MOST[scope]),
  );
  const [, prefix = "pipeline", name = ""] = /^(?:(\w+):)?([\w.*-]*)$/.exec(typed) ?? [];
  const scope = scopeOfPrefix(prefix);
  const target = scope ? name : "";
  const family =
    pipelines.filter((one) => one.target.startsWith(typed)).length > 1 && !catalog.pipelines.has(typed);
  const patterns: Topic[] = "all pipelines".startsWith(typed) ? [{ scope: "pipeline", target: "*" }] : [];
  if (target.includes("*")) patterns.push({ scope, target } as Topic);
  else if (typed && family) patterns.push({ scope, target: `${target}*` } as Topic);
  const found = [...patterns, ...teams, ...tags, ...pipelines, ...keys];
  const meant = found.length === 0 ? nearest(typed, catalog.pipelines.keys()) : undefined;
  if (meant) found.push({ scope: "pipeline", target: meant });
  const describe = (topic: Topic): string | undefined =>
    isLabelKind(topic.scope) || topic.target.includes("*")
      ? coverageText({ ...topic, ...coverageOf(catalog, topic) })
      : catalog.pipelines.get(topic.target)?.description;
  return found
    .map((topic) => topicChoice(topic, describe(topic)))
    .filter(({ value }) => value.length <= LONGEST_OPTION);
}
