import { parseFlag } from "../definitions/schemas/fields.ts";
import { Refusal } from "../model/errors.ts";
import type { JsonObject } from "../model/json.ts";
import type { Param } from "../model/pipeline.ts";
import type { Settings } from "../model/settings.ts";
import { asText, type Problems, quoted, readDetails, readWholeNumber } from "./details.ts";
import { marketKey, slug } from "./key.ts";
import type { MarketDetails } from "./market.ts";
import { type AddressPolicy, checkAddress } from "./mds/address-guard.ts";
import { credentialsFrom } from "./mds/credentials.ts";
import { FeedError } from "./mds/feed-error.ts";

export const MAX_CSV_BYTES = 2 * 2 ** 20;
export const MAX_CITIES = 1_000;

export const ONBOARD_CITY = "onboard-city";
export const MDS_SYNC = "mds-sync";

export const DEFAULT_HISTORY_DAYS = 90;
export const MAX_HISTORY_DAYS = 3_650;
const MAX_NAME_LENGTH = 60;
const SECRET_NAME =
  /token|key|secret|passw|pwd|credential|signature|authori[sz]ation|bearer|jwt|(^|[_.-])(auth|pass|sig)$/i;

export const CITY_PARAMS = {
  city: { type: "string", required: true, label: "City" },
  operator: { type: "string", required: true, label: "Operator" },
  timezone: { type: "string", required: true, label: "Time zone", description: "Such as America/New_York" },
  mdsUrl: {
    type: "string",
    required: true,
    label: "MDS URL",
    description: "The feed's base URL, the part before /trips",
  },
  mdsToken: {
    type: "secret",
    required: false,
    label: "MDS token",
    description: "Needed for an operator's first city",
  },
  mdsCredentials: {
    type: "secret",
    required: false,
    label: "MDS credentials",
    description: "As JSON, for a feed that takes no fixed token",
  },
  historyDays: { type: "number", required: false, default: DEFAULT_HISTORY_DAYS, label: "Days of history" },
  warehouses: { type: "json", required: false, label: "Warehouses" },
  deploymentSpots: { type: "json", required: false, label: "Deployment spots" },
  shifts: { type: "json", required: false, label: "Shifts" },
  vans: { type: "number", required: false, label: "Vans" },
  vanCapacity: { type: "number", required: false, label: "Van capacity" },
  sameFeed: {
    type: "choice",
    choices: ["yes", "no"],
    required: false,
    label: "Same feed",
    description: "For a market's new MDS URL: yes keeps its history, no replaces it",
  },
} as const satisfies Record<string, Param>;

/** Of a pipeline's parameters or their values, those that a project added. */
export function addedByProject<Value>(params: Record<string, Value>): Record<string, Value> {
  return Object.fromEntries(Object.entries(params).filter(([name]) => !Object.hasOwn(CITY_PARAMS, name)));
}

/** One city to onboard, checked and in its one spelling. It never holds credentials. */
export interface CityRequest {
  key: string;
  city: string;
  operator: string;
  mdsUrl: string;
  historyDays: number;
  /** Whether a new URL leads to the feed that the market has read so far. */
  sameFeed?: boolean | undefined;
  /** When the market exists, what is left out stays as it is. */
  details: Partial<MarketDetails> & { timezone: string };
}

function readName(value: unknown, field: "city" | "operator", problems: Problems): string {
  const name = asText(value)
    .normalize("NFC")
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
  if (!name) problems[field] = `The ${field} is needed.`;
  else if (name.length > MAX_NAME_LENGTH)
    problems[field] = `The name can have at most ${MAX_NAME_LENGTH} characters.`;
  else if (!slug(name)) problems[field] = `${quoted(name)} has no letter or digit.`;
  return name;
}

/** People paste the URL they tested with, so an endpoint and its hour are taken off again. */
export function readFeedUrl(value: unknown, policy: AddressPolicy, problems: Problems): string {
  const typed = asText(value).trim();
  const spelled = /^[a-z][a-z0-9+.-]*:\/\//i.test(typed) ? typed : `https://${typed}`;
  if (typed.length > 2_000 || /\s/.test(typed) || !URL.canParse(spelled)) {
    problems.mdsUrl = typed
      ? "That is not a URL. It looks like https://mds.example.com/louisville."
      : "The MDS URL is needed.";
    return "";
  }
  const url = new URL(spelled);
  const names = [...url.searchParams.keys(), ...new URLSearchParams(url.hash.slice(1)).keys()];
  url.hash = "";
  url.pathname = url.pathname.replace(/(\/(trips|status_changes|events(\/historical|\/recent)?))?\/?$/, "");
  for (const name of ["end_time", "event_time", "start_time"]) url.searchParams.delete(name);
  try {
    checkAddress(url, policy);
  } catch (error) {
    if (!(error instanceof FeedError)) throw error;
    problems.mdsUrl = error.message;
  }
  if (names.some((name) => SECRET_NAME.test(name)))
    problems.mdsUrl =
      "The URL seems to hold a secret, and URLs are not stored encrypted. Give it as credentials instead.";
  return url.href;
}

/** The one place that judges a city's fields, whether they come from the modal, a CSV row or the API. */
export function readCityRequest(
  given: Record<string, unknown>,
  policy: AddressPolicy,
): { request: CityRequest; problems?: undefined } | { problems: Problems } {
  const problems: Problems = {};
  const city = readName(given.city, "city", problems);
  const operator = readName(given.operator, "operator", problems);
  const mdsUrl = readFeedUrl(given.mdsUrl, policy, problems);
  const { timezone, ...details } = readDetails({ ...given, timezone: given.timezone ?? "" }, problems);
  const answer = asText(given.sameFeed).trim();
  const sameFeed = parseFlag(answer);
  if (answer && sameFeed === undefined) problems.sameFeed = `${quoted(answer)} is neither yes nor no.`;
  const historyDays = readWholeNumber(given.historyDays ?? DEFAULT_HISTORY_DAYS, 1, MAX_HISTORY_DAYS);
  if (typeof historyDays === "string") return { problems: { ...problems, historyDays } };
  if (!timezone || Object.keys(problems).length > 0) return { problems };
  return {
    request: {
      key: marketKey(operator, city),
      city,
      operator,
      mdsUrl,
      historyDays,
      sameFeed,
      details: { timezone, ...details },
    },
  };
}

/** What can be judged without the feed. A run stores its parameters in clear, and a bad URL may hold a password. */
export function checkCityParams(
  params: Record<string, unknown>,
  { settings }: { settings: Settings },
): Problems {
  const { problems = {} } = readCityRequest(params, settings.mds);
  const credentials = credentialsFrom(params);
  if (typeof credentials === "string")
    problems[params.mdsCredentials ? "mdsCredentials" : "mdsToken"] = credentials;
  return problems;
}

/** The parameters of `onboard-city` that read back as this request. */
export function paramsOf(request: CityRequest): JsonObject {
  const { city, operator, mdsUrl, historyDays, sameFeed, details } = request;
  const given = Object.entries(details).filter(([, value]) => value !== null);
  const answer = sameFeed !== undefined && { sameFeed: sameFeed ? "yes" : "no" };
  return { city, operator, mdsUrl, historyDays, ...answer, ...Object.fromEntries(given) } as JsonObject;
}

export function fieldLabel(field: string): string {
  return (
    (CITY_PARAMS as Record<string, Param>)[field]?.label ??
    field.replace(/^./, (first) => first.toUpperCase()).replace(/Url$/, " URL")
  );
}

export function describeProblems(problems: Problems): string {
  return Object.entries(problems)
    .map(([field, problem]) => `${fieldLabel(field)}: ${problem}`)
    .join(" ");
}

export function refuseFields(problems: Problems): Refusal {
  return new Refusal("invalid", describeProblems(problems), problems);
}

export interface BatchCity extends CityRequest {
  row: number;
  /** Values of the parameters that the project added. */
  extras: JsonObject;
  /** Set when the market exists: what would change. */
  changes?: string[];
  warning?: string;
}
