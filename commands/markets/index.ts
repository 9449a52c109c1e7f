import { BATCH_VIEW, CSV_VIEW, OPEN_FORM_ACTION } from "../../blocks/markets/batch-forms.ts";
import { SIGN_IN_ACTION } from "../../blocks/markets/credential-inputs.ts";
import { ZONE_SOURCE } from "../../blocks/markets/detail-inputs.ts";
import { BOUNDARY_VIEW, CREDENTIALS_VIEW, EDIT_VIEW } from "../../blocks/markets/market-forms.ts";
import { ONBOARD_VIEW, OPEN_CSV_ACTION, OPERATOR_SOURCE } from "../../blocks/markets/onboard-form.ts";
import { FAILED_CITIES_ACTION, RETRY_ACTION } from "../../blocks/markets/retry-button.ts";
import { ONBOARD_CITY } from "../../src/markets/city-request.ts";
import type { Feature } from "../toolkit/feature.ts";
import { openCsvForm, openFailedCities, submitBatch, submitCsv } from "./batch.ts";
import { submitBoundary, submitEdit } from "./change.ts";
import { openCredentials, rotationMetadata, signInOf, submitCredentials } from "./credentials.ts";
import { homeSection, marketActions, marketsVerb } from "./markets.ts";
import {
  openEmptyForm,
  openOnboarding,
  openRetry,
  operatorPicked,
  redrawForm,
  submitOnboarding,
} from "./onboard-city.ts";
import { operatorChoices, zoneChoices } from "./pickers.ts";
import { onboardingProgress } from "./progress.ts";

export const marketsFeature: Feature = {
  verbs: [
    {
      name: ONBOARD_CITY,
      slash: true,
      shortcut: "Onboard a city",
      usage: "[city] [operator=…]",
      summary: "Onboard a city, or a CSV of cities",
      listedUnder: "Start and rerun",
      run: openOnboarding,
    },
    {
      name: "markets",
      usage: "[show | edit | boundary | credentials | pause | resume | retire | restore | delete] [market]",
      summary: "List markets with their freshness, or change one",
      listedUnder: "See what is happening",
      run: marketsVerb,
    },
  ],
  actions: {
    [OPEN_FORM_ACTION]: openEmptyForm,
    [OPEN_CSV_ACTION]: openCsvForm,
    [OPERATOR_SOURCE]: operatorPicked,
    [SIGN_IN_ACTION](context) {
      const { data } = rotationMetadata.safeParse(context.metadata);
      const signIn = signInOf(context.values);
      return data ? openCredentials(context, data.rotating, signIn) : redrawForm(context, signIn);
    },
    [RETRY_ACTION]: openRetry,
    [FAILED_CITIES_ACTION]: openFailedCities,
    ...marketActions,
  },
  views: {
    [ONBOARD_VIEW]: submitOnboarding,
    [CSV_VIEW]: submitCsv,
    [BATCH_VIEW]: submitBatch,
    [EDIT_VIEW]: submitEdit,
    [CREDENTIALS_VIEW]: submitCredentials,
    [BOUNDARY_VIEW]: submitBoundary,
  },
  options: { [ZONE_SOURCE]: zoneChoices, [OPERATOR_SOURCE]: operatorChoices },
  homeSection,
  progress: { [ONBOARD_CITY]: onboardingProgress },
};
