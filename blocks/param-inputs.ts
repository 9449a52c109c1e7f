import type { InputBlock } from "@slack/web-api";
import { isDate } from "../src/model/calendar/dates.ts";
import { type Json, stringifyJson } from "../src/model/json.ts";
import type { Param } from "../src/model/pipeline.ts";
import { datePicker, input, select, textBox } from "./forms.ts";
import { choiceOf, LONGEST_OPTION } from "./layout.ts";

const YES_NO = [
  { label: "Yes", value: "true" },
  { label: "No", value: "false" },
];

/** An input for each parameter. A secret is never filled in. */
export function paramInputs(
  params: Record<string, Param>,
  initial: Record<string, Json | undefined>,
  idOf = (name: string): string => name,
): InputBlock[] {
  return Object.entries(params).map(([name, param]) => {
    const hint = [
      param.description,
      param.pattern && `It must match ${param.pattern}`,
      param.type === "secret" && "Stored encrypted, and never shown again.",
    ];
    const value = Object.hasOwn(initial, name) ? initial[name] : undefined;
    return input(idOf(name), param.label ?? labelOf(name), controlFor(param, value ?? param.default), {
      optional: !param.required,
      hint: hint.filter(Boolean).join(" "),
    });
  });
}

/** `historyDays` and `history_days` read "History days". */
export function labelOf(name: string): string {
  const words = name.replace(
    /([a-z\d])([A-Z])(?=[a-z])/g,
    (_, a: string, b: string) => `${a} ${b.toLowerCase()}`,
  );
  return words.replace(/[_-]+/g, " ").replace(/^./, (first) => first.toUpperCase());
}

/** Slack's options cannot hold every list of choices. The others are typed. */
function fitsSelect(choices: string[]): boolean {
  return (
    choices.length > 0 &&
    choices.length <= 100 &&
    choices.every((choice) => choice && choice.length <= LONGEST_OPTION)
  );
}

function controlFor({ type, choices = [] }: Param, value: Json | undefined): InputBlock["element"] {
  const text = value === undefined || typeof value === "string" ? value : stringifyJson(value);
  if (type === "secret") return textBox();
  if (type === "boolean") return select(YES_NO, text);
  if (type === "date") return datePicker(text && isDate(text) ? text : undefined);
  const options = choices.map((choice) => choiceOf(choice));
  if (type === "choice" && fitsSelect(choices)) return select(options, text);
  // A longer default stays out of the form, and applies if the field is left empty.
  const initial = text && text.length <= 3000 ? text : undefined;
  return textBox({ initial, multiline: type === "json" || text?.includes("\n") });
}
