import { path, type Wire } from "../../interfaces/cli/client.ts";
import { table } from "../../interfaces/cli/print.ts";
import type { VerbCall, VerbResult } from "../../interfaces/cli/verb.ts";
import { Refusal } from "../../model/errors.ts";
import { plural } from "../../model/text/words.ts";
import { type BoundaryFacts, describeBoundary } from "../boundary/measure.ts";
import { DETAIL_FIELDS } from "../details.ts";
import { describeDeviations } from "../ingest/data-report.ts";
import { checkTransition, type MarketOverview } from "../market.ts";
import type { StoredCredentials } from "../operations/credentials.ts";
import type { MarketJson } from "../routes.ts";
import { readCredentials, readGivenFile } from "./files.ts";

type Action = (call: VerbCall, name: string) => Promise<VerbResult>;

const stateChange =
  (action: string, done: string): Action =>
  async ({ api }, name) => {
    const data = await api.post<{ key: string; heldBy?: string[] }>(path`/v1/markets/${name}/${action}`);
    const held = data.heldBy?.length ? ` Its sync is still paused by ${data.heldBy.join(", ")}.` : "";
    return { data, text: `${done} ${data.key}.${held}` };
  };

const ACTIONS = new Map<string, Action>([
  ["show", show],
  ["edit", edit],
  ["boundary", boundary],
  ["credentials", credentials],
  ["pause", stateChange("pause", "Paused")],
  ["resume", stateChange("resume", "Resumed")],
  ["retire", stateChange("retire", "Retired")],
  ["restore", stateChange("restore", "Brought back")],
  ["delete", remove],
]);

const stateOf = ({ state, syncing, paused }: Wire<MarketOverview>): string =>
  state === "onboarding" && (syncing || paused) ? `onboarding, ${paused ? "paused" : "syncing"}` : state;

export async function markets(call: VerbCall): Promise<VerbResult> {
  const [first = "", ...rest] = call.words;
  const action = ACTIONS.get(first.toLowerCase());
  if (action && rest.length === 0)
    throw new Refusal(
      "invalid",
      `Say which ${action === credentials ? "operator" : "market"}: signalbox markets ${first} <name>.`,
    );
  if (action) return action(call, rest.join(" "));

  const search = (first.toLowerCase() === "list" ? rest : call.words).join(" ");
  const data = await call.api.get<{ markets: Wire<MarketOverview>[] }>("/v1/markets", { search });
  const rows = data.markets.map((market) => [
    market.key,
    market.name,
    market.operator,
    market.behind ? "behind" : stateOf(market),
    market.syncedAt,
    market.gapHours,
  ]);
  if (rows.length === 0)
    return { data, text: search ? `No market matches "${search}".` : "There are no markets yet." };
  return { data, text: table([["MARKET", "CITY", "OPERATOR", "STATE", "SYNCED", "HOURS MISSING"], ...rows]) };
}

async function show({ api }: VerbCall, name: string): Promise<VerbResult> {
  const market = await api.get<Wire<MarketJson>>(path`/v1/markets/${name}`);
  const text = table([
    ["Market", `${market.key}: ${market.name} (${market.operator})`],
    ["State", `${stateOf(market)}${market.behind ? ", behind" : ""}`],
    ["Synced", market.syncedAt ?? "never"],
    ["Feed", `${market.feed} at ${market.mdsUrl}`],
    [
      "Data",
      `${plural(market.trips, "trip")}, ${plural(market.events, "event")} ${market.state === "onboarding" ? "so far, of a history from" : "since"} ${market.historyFrom}`,
    ],
    ["Time zone", market.timezone],
    ["Shifts", market.shifts.join(", ")],
    ["Vans", market.vans],
    ["Van capacity", market.vanCapacity],
    [
      "Places",
      `${plural(market.warehouses.length, "warehouse")}, ${plural(market.deploymentSpots.length, "deployment spot")}`,
    ],
    ["Boundary", market.boundaryFacts ? describeBoundary(market.boundaryFacts) : "none"],
    ...describeDeviations(market.deviations).map((line) => ["In the feed", line]),
    ...market.gaps.map(({ from, to, kinds, reason }) => [
      "Missing",
      `${kinds.join(" and ")} from ${from} to ${to}: ${reason}`,
    ]),
  ]);
  return { data: market, text };
}

async function edit({ api, options }: VerbCall, name: string): Promise<VerbResult> {
  const fields = Object.fromEntries(DETAIL_FIELDS.map((field) => [field, options[field]]));
  const data = await api.patch<{ changes: string[] }>(path`/v1/markets/${name}`, fields);
  return { data, text: data.changes.join("\n") || "Nothing changed." };
}

async function remove({ api, options }: VerbCall, name: string): Promise<VerbResult> {
  const market = await api.get<Wire<MarketJson>>(path`/v1/markets/${name}`);
  const what = `${market.key}, with its ${plural(market.trips, "trip")} and ${plural(market.events, "event")}`;
  checkTransition(market, "delete", false);
  if (!options.yes)
    return { data: market, text: `This deletes ${what}, and cannot be undone. Add --yes to go ahead.` };
  return { data: await api.delete(path`/v1/markets/${market.key}`), text: `Deleted ${what}.` };
}

async function boundary({ api, options }: VerbCall, name: string): Promise<VerbResult> {
  const where = path`/v1/markets/${name}/boundary`;
  if (typeof options.upload !== "string" && !options.recompute) {
    const feature = await api.get(where);
    return { data: feature, text: JSON.stringify(feature) };
  }
  const data = await (typeof options.upload === "string"
    ? api.put<Wire<BoundaryFacts>>(where, await readGivenFile(options.upload))
    : api.post<Wire<BoundaryFacts>>(`${where}/recompute`));
  return { data, text: `The boundary is now ${describeBoundary(data)}.` };
}

async function credentials({ api, options }: VerbCall, operator: string): Promise<VerbResult> {
  const body = { mdsUrl: options.mdsUrl, ...(await readCredentials(options.credentials ?? "-")) };
  const data = await api.put<StoredCredentials>(path`/v1/operators/${operator}/credentials`, body);
  return {
    data,
    text: `The credentials work, and are stored for ${data.operator} at ${data.origin} (${plural(data.cities.length, "city", "cities")}).`,
  };
}
