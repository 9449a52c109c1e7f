import type { ModalView } from "@slack/web-api";
import { HISTORY_REPLACED } from "../../src/markets/changes.ts";
import type { BatchCity } from "../../src/markets/city-request.ts";
import type { BatchCheck, CityBatch } from "../../src/markets/operations/batch.ts";
import type { FailedRun } from "../../src/markets/operations/read.ts";
import { MINUTE } from "../../src/model/clock.ts";
import { clip, count, durationText, firstLine, plural, some } from "../../src/model/text/words.ts";
import { input, modal, textBox } from "../forms.ts";
import { button, context, divider, header, section, sections } from "../layout.ts";
import { bold, codeBlock, join, md, type Mrkdwn } from "../text.ts";
import { RETRY_ACTION } from "./retry-button.ts";

export const CSV_VIEW = "markets.check-csv";
export const BATCH_VIEW = "markets.start-batch";
export const OPEN_FORM_ACTION = "markets.onboard";
export const CSV_INPUT = "csv";

const EXAMPLE = `City,Operator,Time zone,MDS URL,Shifts,Vans
Louisville,Acme,America/New_York,https://mds.example.com/louisville,06:00 14:00,4`;

const PROBLEMS_LISTED = 100;
const CITIES_LISTED = 150;
/** A modal holds 100 blocks. */
const CREDENTIAL_BOXES = 40;
const FAILURES_LISTED = 90;

/** Each try gets a new block id, which empties the file picker for the corrected file. */
export function csvForm(failed?: Pick<BatchCheck, "problems"> & { tries: number }): ModalView {
  const { problems = [], tries = 0 } = failed ?? {};
  const picker = { type: "file_input" as const, action_id: CSV_INPUT, max_files: 1 };
  return modal({
    title: "Onboard many cities",
    callbackId: CSV_VIEW,
    submit: "Check file",
    metadata: { tries },
    blocks: [
      failed
        ? section(md`⚠️ *${plural(problems.length, "row needs", "rows need")} fixing.* Nothing was started.`)
        : section(
            "Every row is checked, and you see a preview before anything starts.",
            button("Just one city", OPEN_FORM_ACTION),
          ),
      sections([
        ...problems
          .slice(0, PROBLEMS_LISTED)
          .map(({ row, city, problem }) => md`*Row ${row}*${city && ` (${city})`}: ${clip(problem, 600)}`),
        problems.length > PROBLEMS_LISTED && `…and ${count(problems.length - PROBLEMS_LISTED)} more.`,
      ]),
      input(`${CSV_INPUT}-${tries}`, "CSV file", picker),
      section(codeBlock(EXAMPLE)),
      context(
        "The first four columns are needed. Also: Days of history, Warehouses, Deployment spots, Van capacity. Credentials are never in the file: you are asked for a new operator's next.",
      ),
    ],
  });
}

function cityLine({ city, historyDays, details, changes }: BatchCity): Mrkdwn {
  if (changes) return md`• ${bold(city)} · update: ${changes.join("; ") || "no settings change"}`;
  const { timezone, warehouses, deploymentSpots, shifts, vans } = details;
  return join([
    md`• ${bold(city)}`,
    timezone,
    plural(historyDays, "day"),
    warehouses && plural(warehouses.length, "warehouse"),
    deploymentSpots && plural(deploymentSpots.length, "spot"),
    shifts && plural(shifts.length, "shift"),
    typeof vans === "number" && plural(vans, "van"),
  ]);
}

export const credentialsBlockId = (row: number): string => `credentials-${row}`;

export function batchPreview(
  { id, cities, lackCredentials, leastDuration }: CityBatch,
  ignoredColumns: string[],
): ModalView {
  const updates = cities.filter(({ changes }) => changes).length;
  const warned = cities.filter(({ warning }) => warning);
  const replaced = cities.filter(({ changes }) => changes?.includes(HISTORY_REPLACED));
  const weight = ({ changes }: BatchCity): number => (changes ? changes.length + 1 : 0);
  // Updates come first, since they are what a preview must not hide.
  const listed = cities.toSorted((a, b) => weight(b) - weight(a)).slice(0, CITIES_LISTED);
  const operators = [...new Set(cities.map(({ operator }) => operator))];
  const total = plural(cities.length, "city", "cities");
  return modal({
    title: "Onboard many cities",
    callbackId: BATCH_VIEW,
    submit: `Onboard ${total}`,
    metadata: { id },
    cancellable: true,
    blocks: [
      section(
        md`✅ *${total} of ${plural(operators.length, "operator")}*${updates > 0 && `: ${count(cities.length - updates)} new, ${plural(updates, "update")}`}.${leastDuration >= MINUTE && ` Loading their history takes ${durationText(leastDuration)} or more, at the pace set for each operator.`}`,
      ),
      replaced.length > 0 &&
        section(
          md`⚠️ The stored history of ${some(replaced.map(({ city }) => city))} is deleted, and read from the new URL.`,
        ),
      sections(
        warned
          .slice(0, PROBLEMS_LISTED)
          .map(({ row, city, warning }) => md`⚠️ *Row ${row}* (${city}): ${warning}`),
      ),
      ignoredColumns.length > 0 &&
        context(`Columns that are not used: ${some(ignoredColumns.map((name) => clip(name, 40)))}.`),
      lackCredentials.slice(0, CREDENTIAL_BOXES).map(([first]) =>
        input(credentialsBlockId(first!.row), `${first!.operator}'s MDS token`, textBox(), {
          hint: `For ${new URL(first!.mdsUrl).host}, stored encrypted. If it takes no fixed token, paste its credentials as JSON, or onboard one city on its own first.`,
        }),
      ),
      divider(),
      sections([
        ...operators.flatMap((operator) => {
          const own = listed.filter((city) => city.operator === operator);
          return own.length > 0 ? [bold(operator), ...own.map(cityLine)] : [];
        }),
        cities.length > listed.length && `…and ${count(cities.length - listed.length)} more.`,
      ]),
    ],
  });
}

/** `others` failed too, but did not fit the button. */
export function failedCities(
  failed: FailedRun[],
  others: number,
  labelOf: (run: FailedRun) => string,
): ModalView {
  const total = failed.length + others;
  const unlisted = total - Math.min(failed.length, FAILURES_LISTED);
  return modal({
    title: "Edit and retry",
    blocks: [
      total === 0
        ? section("✅ No city of this batch is failed now.")
        : header(`${plural(total, "city", "cities")} failed`),
      failed
        .slice(0, FAILURES_LISTED)
        .map((run) =>
          section(
            md`🔴 ${bold(labelOf(run))}\n${firstLine(run.error, 300)}`,
            button("Edit", RETRY_ACTION, { runId: run.id }),
          ),
        ),
      unlisted > 0 && context(`…and ${count(unlisted)} more.`),
    ],
  });
}
