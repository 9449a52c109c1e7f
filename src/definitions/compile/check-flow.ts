import { LIMITS } from "../../model/limits.ts";
import type { TaskDefinition } from "../../model/pipeline.ts";
import { type ReportProblem, within } from "../source.ts";
import { checkTemplates, type Names, OUTCOME } from "../templates/template-check.ts";

type Flow = Pick<TaskDefinition, "when" | "forEach" | "follows" | "otherwise" | "cleansUp" | "if">;

const ONE_EXPRESSION = /^\{\{(?:"[^"]*"|'[^']*'|[^{}"'])*\}\}$/;

/** The names with `item` and `index`: readable, or out of reach for the reason given. */
export function withItem(names: ReadonlyMap<string, Names>, item: Names): ReadonlyMap<string, Names> {
  return new Map([...names, ["item", item], ["index", item]]);
}

export function withFollowed(names: ReadonlyMap<string, Names>): ReadonlyMap<string, Names> {
  return new Map([...withItem(names, true), ["followed", OUTCOME]]);
}

/** Checks the keys that decide whether and how often a task runs, and returns the variables that they read. */
export function checkFlow(task: Flow, names: ReadonlyMap<string, Names>, report: ReportProblem): string[][] {
  const { when, forEach, cleansUp } = task;
  // Text with an expression in it is never empty, so `{{ rows }} > 0` would always hold.
  if (typeof when === "string" && !ONE_EXPRESSION.test(when))
    report(["when"], 'It must be one expression, all inside the braces: "{{ tasks.list.output.size > 0 }}".');
  if (typeof forEach === "string" && !ONE_EXPRESSION.test(forEach))
    report(["forEach"], 'It must be a list, or one expression that gives one: "{{ tasks.list.output }}".');
  if (Array.isArray(forEach) && forEach.length > LIMITS.itemsInMap)
    report(["forEach"], `It has ${forEach.length} items. The limit is ${LIMITS.itemsInMap}.`);
  if (task.follows !== undefined && (forEach !== undefined || cleansUp))
    report(
      ["follows"],
      `It cannot go with "${cleansUp ? "cleansUp" : "forEach"}": it takes the other map's items one by one.`,
    );
  if (task.follows !== undefined && task.otherwise === "skip-run")
    report(["otherwise"], 'With "follows", "when" is for each item, and one item cannot end the run.');
  if (task.otherwise && when === undefined) report(["otherwise"], 'It needs "when".');
  if (cleansUp && task.if !== "success")
    report(["if"], 'It cannot go with "cleansUp", which runs whenever its set-up ran.');
  if (cleansUp?.length === 0) report(["cleansUp"], "It must name the task whose work this one undoes.");
  if (when === undefined && forEach === undefined) return [];
  const early = withItem(
    names,
    'This is worked out once, before there are items. To leave some out, filter the list: | where: "enabled".',
  );
  return [
    ...checkTemplates(when, task.follows === undefined ? early : withFollowed(names), within(report, "when")),
    ...checkTemplates(forEach, early, within(report, "forEach")),
  ];
}
