import type { ModalView } from "@slack/web-api";
import { DEFAULT_HISTORY_DAYS } from "../../src/markets/city-request.ts";
import type { Preview } from "../../src/markets/operations/onboard.ts";
import type { Param } from "../../src/model/pipeline.ts";
import { firstLine } from "../../src/model/text/words.ts";
import { slash } from "../environment.ts";
import { input, modal, search, textBox } from "../forms.ts";
import { type Blocks, button, context, divider, header, option, section, sections } from "../layout.ts";
import { paramInputs } from "../param-inputs.ts";
import { md } from "../text.ts";
import { OPEN_FORM_ACTION } from "./batch-forms.ts";
import { credentialInputs, type SignIn } from "./credential-inputs.ts";
import { operationInputs, zoneInput } from "./detail-inputs.ts";
import type { FieldText } from "../../src/model/edits.ts";

export const ONBOARD_VIEW = "markets.onboard";
export const OPERATOR_SOURCE = "markets.operator";
export const OPEN_CSV_ACTION = "markets.csv";

export interface OnboardForm extends Preview {
  text: FieldText;
  signIn: SignIn;
  /** Set once an operator that has cities is picked. */
  knownOperator?: { name: string; urlPattern: string | undefined } | undefined;
  addedParams: Record<string, Param>;
  /** Why the run that is being retried failed. */
  failure?: string | undefined;
  /** The form was filled in with a market's settings. */
  prefilled?: boolean;
  metadata: object;
}

export function onboardForm(form: OnboardForm): ModalView {
  const { text, knownOperator, changes, failure, warning, question } = form;
  const updates = Boolean(changes || form.prefilled);
  const urlPattern = updates ? undefined : knownOperator?.urlPattern;
  return modal({
    title: updates ? "Update a market" : failure ? "Edit and retry" : "Onboard a city",
    callbackId: ONBOARD_VIEW,
    submit: changes
      ? "Apply update"
      : warning
        ? "Onboard anyway"
        : failure
          ? "Retry"
          : updates
            ? "Preview"
            : "Onboard",
    cancellable: true,
    // The zone picker gets no form values, so it reads the city here.
    metadata: { ...form.metadata, city: text.city?.slice(0, 100) },
    blocks: [
      warning && section(md`⚠️ *Check the URL.* ${warning}`),
      opening(form),
      question && sameFeedInput(question),
      input("city", "City", textBox({ initial: text.city, placeholder: "Louisville" })),
      input(
        "operator",
        "Operator",
        search(OPERATOR_SOURCE, { initial: text.operator, placeholder: "Pick one, or type a new name" }),
        { dispatch: true },
      ),
      zoneInput(text.timezone),
      header("MDS feed"),
      input(
        "mdsUrl",
        "MDS URL",
        textBox({ initial: text.mdsUrl, placeholder: urlPattern ?? "https://mds.example.com/louisville" }),
        {
          optional: updates || urlPattern !== undefined,
          hint: urlPattern
            ? `Leave it empty to use ${urlPattern}`
            : "The part before /trips. The MDS version is detected.",
        },
      ),
      credentialInputs(form.signIn, knownOperator?.name),
      input(
        "historyDays",
        "Days of history",
        textBox({ initial: text.historyDays ?? (updates ? undefined : String(DEFAULT_HISTORY_DAYS)) }),
        updates ? { optional: true, hint: "Empty keeps its history as long as it is." } : {},
      ),
      header("Operations"),
      context(
        updates
          ? "What you leave empty stays as it is."
          : `You can fill these in later, with ${slash("pipelines")} markets.`,
      ),
      operationInputs(text),
      Object.keys(form.addedParams).length > 0 && [divider(), paramInputs(form.addedParams, text)],
      (changes || warning || question) && section("☝️ Before you go on, read the top of this form."),
    ],
  });
}

function sameFeedInput(question: string): Blocks {
  const options = [
    { value: "yes", label: "Yes, it has only moved", description: "The stored trips and events stay" },
    {
      value: "no",
      label: "No, it is another feed",
      description: "They are deleted, and read from the new URL",
    },
  ].map(option);
  return [input("sameFeed", "Same feed?", { type: "radio_buttons", options }, { hint: question }), divider()];
}

function opening({ text, changes, failure, question, prefilled }: OnboardForm): Blocks {
  if (changes)
    return [
      sections([
        md`*${text.city} (${text.operator}) is already a market.* ${changes.length > 0 ? "This update changes:" : "None of its settings change."}`,
        ...changes.map((change) => md`• ${change}`),
      ]),
      context(
        `${question ? "" : "Stored trips stay. "}Missing hours are tried again, and a derived boundary is recomputed.`,
      ),
      divider(),
    ];
  if (failure)
    return [
      section(md`🔴 ${firstLine(failure, 500)}`),
      context("If you correct the city or the operator, a half-made market of the old name is deleted."),
      divider(),
    ];
  if (prefilled)
    return [
      section(
        "This city is already a market, and these are its settings. You see what would change before it does.",
        button("Start empty", OPEN_FORM_ACTION),
      ),
    ];
  return [
    section(
      "Signalbox checks the feed, loads its history, keeps it in sync and draws the city's boundary.",
      button("Many cities? Use a CSV", OPEN_CSV_ACTION),
    ),
  ];
}

export function alreadyStarted(city: string): ModalView {
  return modal({
    title: "Onboard a city",
    blocks: [section(md`✅ *${city}* was submitted already, so nothing more was started.`)],
  });
}
