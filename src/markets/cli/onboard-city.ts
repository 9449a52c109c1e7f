import { path, type Wire } from "../../interfaces/cli/client.ts";
import { table } from "../../interfaces/cli/print.ts";
import type { VerbCall, VerbResult } from "../../interfaces/cli/verb.ts";
import { followRuns } from "../../interfaces/cli/wait.ts";
import type { RunJson } from "../../interfaces/http/run-json.ts";
import { Refusal } from "../../model/errors.ts";
import { plural } from "../../model/text/words.ts";
import { HOW_TO_ANSWER } from "../changes.ts";
import { DETAIL_FIELDS } from "../details.ts";
import type { BatchCheck } from "../operations/batch.ts";
import type { Preview } from "../operations/onboard.ts";
import { readCredentials, readGivenFile } from "./files.ts";

const FIELD_OPTIONS = ["operator", "mdsUrl", "historyDays", "sameFeed", ...DETAIL_FIELDS];
const GO_AHEAD = "Nothing was started. Add --yes to go ahead.";

export function onboardCity(call: VerbCall): Promise<VerbResult> {
  const typed = call.words.join(" ");
  return /\.(csv|tsv|txt)$/i.test(typed) ? onboardFile(call, typed) : onboardOne(call, typed);
}

async function onboardOne(call: VerbCall, city: string): Promise<VerbResult> {
  const { api, options } = call;
  const fields = Object.fromEntries(FIELD_OPTIONS.map((name) => [name, options[name]]));
  const params = { city, ...fields, ...(await readCredentials(options.credentials)) };
  const reply = await api.post<Preview & { key: string; run?: Wire<RunJson> }>("/v1/markets", {
    params,
    confirm: options.yes === true,
  });
  if (reply.run) return started(call, [reply.run]);
  const { key, changes, warning, question } = reply;
  const lines = [
    changes &&
      `${key} is already a market. ${changes.length > 0 ? "This update changes:" : "None of its settings change."}`,
    ...(changes ?? []).map((line) => `  ${line}`),
    warning,
    question && options.sameFeed === undefined && `${question} ${HOW_TO_ANSWER}`,
    GO_AHEAD,
  ];
  return { data: reply, text: lines.filter(Boolean).join("\n") };
}

async function onboardFile(call: VerbCall, file: string): Promise<VerbResult> {
  const { api, options } = call;
  if ([...FIELD_OPTIONS, "credentials"].some((name) => options[name] !== undefined))
    throw new Refusal(
      "invalid",
      'With a CSV, each city\'s fields are columns of the file, and credentials are stored with "signalbox markets credentials".',
    );
  const check = await api.post<BatchCheck>("/v1/market-batches", await readGivenFile(file));
  const { batch, problems, ignoredColumns } = check;
  if (!batch) {
    const lines = problems.map(({ row, city, problem }) => `Row ${row}${city && ` (${city})`}: ${problem}`);
    lines.push(`${plural(problems.length, "row needs", "rows need")} fixing. Nothing was started.`);
    return { data: check, text: lines.join("\n"), failed: true };
  }
  if (options.yes && batch.lackCredentials.length === 0)
    return started(
      call,
      (await api.post<{ runs: Wire<RunJson>[] }>(path`/v1/market-batches/${batch.id}/start`)).runs,
    );

  const rows = batch.cities.map(({ key, city, operator, historyDays, details, changes }) => [
    key,
    city,
    operator,
    details.timezone,
    historyDays,
    details.warehouses?.length,
    details.deploymentSpots?.length,
    details.shifts?.join(" "),
    details.vans,
    changes ? `update: ${changes.join("; ") || "no settings change"}` : "new",
  ]);
  const lines = [
    table([
      ["MARKET", "CITY", "OPERATOR", "TIME ZONE", "DAYS", "WAREHOUSES", "SPOTS", "SHIFTS", "VANS", ""],
      ...rows,
    ]),
    ...batch.cities.flatMap(({ row, city, warning }) => (warning ? `Row ${row} (${city}): ${warning}` : [])),
    ...(ignoredColumns.length > 0 ? [`Columns that are not used: ${ignoredColumns.join(", ")}.`] : []),
    ...batch.lackCredentials.map(
      ([first]) =>
        `${first!.operator} has no credentials yet. Store them with "signalbox markets credentials <operator> --mds-url <url> < token.txt", using ${first!.mdsUrl}`,
    ),
    options.yes ? "Nothing was started." : GO_AHEAD,
  ];
  return { data: check, text: lines.join("\n"), failed: options.yes === true };
}

async function started({ api, options }: VerbCall, created: Wire<RunJson>[]): Promise<VerbResult> {
  const ids = created.map(({ id }) => id);
  const runs = options.wait ? await followRuns(api, ids) : created;
  const rows = runs.map(({ id, params, state, reason }) => [
    id,
    String(params.city),
    String(params.operator),
    state,
    reason,
  ]);
  return {
    data: { runs },
    text: table([["RUN", "CITY", "OPERATOR", "STATE", ""], ...rows]),
    failed: options.wait === true && runs.some(({ state }) => state !== "succeeded"),
  };
}
