import { parse } from "csv-parse/sync";
import { Refusal } from "../model/errors.ts";
import type { Param } from "../model/pipeline.ts";
import { nearest } from "../model/text/suggest.ts";
import { fieldLabel, MAX_CITIES, MAX_CSV_BYTES } from "./city-request.ts";
import { slug } from "./key.ts";

const TITLE_LINES_SEARCHED = 50;
const MAX_LINES = 10 * MAX_CITIES;
const MAX_COLUMNS = 200;
/** A spreadsheet may save every row that was ever formatted. */
const TRAILING_BLANK_ROWS = /(?<![\s,;|])[\s,;|]+$/;
const REQUIRED = ["city", "operator", "timezone", "mdsUrl"];

export interface CsvRow {
  /** As a spreadsheet numbers it. */
  row: number;
  /** By parameter name. Empty cells are left out. */
  cells: Record<string, string>;
  /** Set when the row cannot be split into the header's columns. */
  problem?: string;
}

export interface CityTable {
  rows: CsvRow[];
  ignoredColumns: string[];
}

const OTHER_HEADINGS: Record<string, string[]> = {
  city: ["city name", "market", "market name"],
  operator: ["operator name", "provider"],
  timezone: ["tz", "zone"],
  mdsUrl: ["url", "feed", "feed url", "mds", "base url", "mds feed", "mds base url"],
  historyDays: ["history", "days"],
  warehouses: ["warehouse", "depots"],
  deploymentSpots: ["spots", "deployment spot"],
  shifts: ["shift", "shift starts", "shift times"],
  vans: ["number of vans"],
  vanCapacity: ["capacity"],
};

const folded = (heading: string): string => slug(heading.slice(0, 100)).replaceAll("-", "");

/** Reads a CSV of cities as spreadsheets save it. Throws if the file as a whole cannot be read. */
export function readCityTable(bytes: Uint8Array, params: Record<string, Param>): CityTable {
  if (bytes.length > MAX_CSV_BYTES)
    throw new Refusal("too_large", `The file is larger than ${MAX_CSV_BYTES / 2 ** 20} MB.`);
  const fields = new Map(
    Object.entries(params).flatMap(([name, { label }]) =>
      [name, label ?? name, ...(OTHER_HEADINGS[name] ?? [])].map(
        (heading) => [folded(heading), name] as const,
      ),
    ),
  );
  const { lines, headerAt } = splitBelowHeader(decode(bytes).replace(TRAILING_BLANK_ROWS, ""), fields);
  if (lines.length > MAX_LINES)
    throw new Refusal("too_large", `The file has more than ${MAX_LINES} rows, counting blank ones.`);
  const header = lines[headerAt] ?? [];
  if (header.slice(MAX_COLUMNS).some(Boolean))
    throw new Refusal("too_large", `The file has more than ${MAX_COLUMNS} columns.`);
  const headings = header.slice(0, MAX_COLUMNS);
  const columns = headings.map((heading) => fields.get(folded(heading)));
  const ignoredColumns = headings.filter((heading, index) => heading && !columns[index]);
  checkColumns(headings, columns, params, fields);

  const rows: CsvRow[] = [];
  for (const [index, line] of lines.entries()) {
    if (index <= headerAt || line.every((cell) => !cell) || line.join() === headings.join()) continue;
    const cells = Object.fromEntries(
      columns.flatMap((name, at) => (name && line[at] ? [[name, line[at]]] : [])),
    );
    const overflows = line.slice(headings.length).some(Boolean);
    const problem = overflows
      ? "It has more cells than the header. Put quotes around a cell that holds the separator."
      : undefined;
    if (rows.push({ row: index + 1, cells, problem }) > MAX_CITIES)
      throw new Refusal("too_large", `One batch can have at most ${MAX_CITIES} cities. Split the file.`);
  }
  if (rows.length === 0) throw new Refusal("invalid", "The file has a header but no cities.");
  return { rows, ignoredColumns };
}

function decode(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Refusal("invalid", 'The file is not UTF-8 text. In your spreadsheet, save it as "CSV UTF-8".');
  }
}

/** The separator is the one that makes some line a header. */
function splitBelowHeader(
  text: string,
  fields: Map<string, string>,
): { lines: string[][]; headerAt: number } {
  for (const delimiter of [",", ";", "\t", "|"]) {
    const options = {
      delimiter,
      record_delimiter: ["\r\n", "\n", "\r"],
      relax_column_count: true,
      relax_quotes: true,
      ltrim: delimiter !== "\t",
    };
    const headerAt = parse(text, {
      ...options,
      to: TITLE_LINES_SEARCHED,
      skip_records_with_error: true,
    }).findIndex(
      (line) =>
        new Set(
          line
            .slice(0, MAX_COLUMNS)
            .map((cell) => fields.get(folded(cell)))
            .filter((name) => name && REQUIRED.includes(name)),
        ).size >= 2,
    );
    if (headerAt < 0) continue;
    try {
      return {
        lines: parse(text, { ...options, to: MAX_LINES + 1 }).map((line) => line.map((cell) => cell.trim())),
        headerAt,
      };
    } catch (error) {
      throw new Refusal(
        "invalid",
        `Row ${Number((error as { records?: number }).records) + 1} has a quote that is never closed.`,
      );
    }
  }
  throw new Refusal(
    "invalid",
    `The file has no header row. It needs the columns ${REQUIRED.map(fieldLabel).join(", ")}.`,
  );
}

function checkColumns(
  headings: string[],
  columns: (string | undefined)[],
  params: Record<string, Param>,
  fields: Map<string, string>,
): void {
  const problems: string[] = [];
  for (const [index, heading] of headings.entries()) {
    const name = columns[index];
    if (
      name ? params[name]?.type === "secret" : /token|secret|password|apikey|credential/.test(folded(heading))
    )
      problems.push(
        `Take out the column "${heading}": credentials belong to the operator and are never in the file.`,
      );
    else if (name && columns.indexOf(name) < index)
      problems.push(`There are two columns for ${params[name]?.label ?? name}.`);
    else if (!name && folded(heading).length > 4) {
      // Ignoring a misspelt column would lose what is in it.
      const meant = fields.get(nearest(folded(heading), fields.keys()) ?? "");
      if (meant && !columns.includes(meant) && params[meant]?.type !== "secret")
        problems.push(`There is no column "${heading}". Did you mean "${params[meant]?.label ?? meant}"?`);
    }
  }
  const missing = REQUIRED.filter((name) => !columns.includes(name));
  if (missing.length > 0) problems.push(`The header lacks ${missing.map(fieldLabel).join(", ")}.`);
  if (problems.length > 0) throw new Refusal("invalid", problems.slice(0, 10).join(" "));
}
