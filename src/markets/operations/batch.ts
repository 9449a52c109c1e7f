import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { resolveParams } from "../../definitions/params.ts";
import { type Actor, authorize } from "../../model/permissions.ts";
import { SECOND } from "../../model/clock.ts";
import { Refusal } from "../../model/errors.ts";
import { groupedBy } from "../../model/group-by.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { Run } from "../../model/run.ts";
import { triggerMany } from "../../operations/runs/trigger.ts";
import type { Transaction } from "../../platform/storage/database.ts";
import { storedSecretNames } from "../../platform/tables/secrets.ts";
import type { Services } from "../../services.ts";
import { HOW_TO_ANSWER, sharedFeedWarning } from "../changes.ts";
import type { CsvRow } from "../cities-csv.ts";
import {
  addedByProject,
  type BatchCity,
  describeProblems,
  ONBOARD_CITY,
  paramsOf,
  readCityRequest,
} from "../city-request.ts";
import { credentialsName, missingCredentials } from "../feed-access.ts";
import { slug } from "../key.ts";
import { RECORD_KINDS } from "../mds/versions.ts";
import { marketNames, saveCities, savedCities } from "../tables/markets.ts";
import { alreadyOnboarding, overExisting, previewUpdate } from "./onboard.ts";
import { marketsBeingOnboarded, wasStarted } from "./read.ts";

export interface CityBatch {
  id: string;
  cities: BatchCity[];
  /** For each operator and origin that has no credentials yet, its cities in the batch. */
  lackCredentials: BatchCity[][];
  /** The least time, in milliseconds, that the new cities' histories take at the operators' request rate. */
  leastDuration: number;
}

/** A file with any problem makes no batch, so that nothing is half onboarded. */
export interface BatchCheck {
  batch: CityBatch | null;
  problems: { row: number; city: string; problem: string }[];
  ignoredColumns: string[];
}

export function onboardingPipeline({ project }: Services): Pipeline {
  const pipeline = project.pipelines.find(({ name }) => name === ONBOARD_CITY);
  if (!pipeline)
    throw new Refusal(
      "not_found",
      `The pipeline ${ONBOARD_CITY} could not be loaded. Run "signalbox validate".`,
    );
  return pipeline;
}

/** Checks every row of a CSV and keeps the result for `startBatch`. No feed is called. */
export async function checkBatch(services: Services, actor: Actor, csv: Uint8Array): Promise<BatchCheck> {
  const { db, project, clock } = services;
  authorize(project.settings, actor, { kind: "partitions" });
  const pipeline = onboardingPipeline(services);
  const { readCityTable } = await import("../cities-csv.ts");
  const { rows, ignoredColumns } = readCityTable(csv, pipeline.params);
  const underWay = await marketsBeingOnboarded(db);
  const cities = new Map<string, BatchCity>();
  const feeds = await marketNames(db);

  async function checkRow({ row, cells, problem }: CsvRow): Promise<string | undefined> {
    if (problem) return problem;
    const read = readCityRequest(await overExisting(services, cells), project.settings.mds);
    if (read.problems) return describeProblems(read.problems);
    const { request } = read;
    const twin = cities.get(request.key);
    if (twin) return `It is the same market as row ${twin.row}.`;
    if (underWay.has(request.key)) return alreadyOnboarding(request);
    const extras = addedByProject(cells);
    resolveParams(pipeline, { ...extras, ...paramsOf(request) });
    const { changes, question } = await previewUpdate(services, request, false);
    if (question && request.sameFeed === undefined) return `${question} ${HOW_TO_ANSWER}`;
    cities.set(request.key, { ...request, row, extras, warning: sharedFeedWarning(request, feeds), changes });
    feeds.push({ ...request, name: request.city });
    return undefined;
  }

  const problems: BatchCheck["problems"] = [];
  for (const row of rows) {
    const problem = await checkRow(row).catch((error: unknown) => {
      if (error instanceof Refusal && error.code === "invalid") return error.message;
      throw error;
    });
    if (problem) problems.push({ row: row.row, city: row.cells.city?.slice(0, 60) ?? "", problem });
  }
  if (problems.length > 0) return { batch: null, problems, ignoredColumns };

  const id = `batch-${randomUUID()}`;
  await saveCities(db, id, [...cities.values()], clock.now());
  return { batch: await loadBatch(services, id), problems, ignoredColumns };
}

export async function loadBatch({ db, project }: Services, id: string): Promise<CityBatch> {
  const [stored] = await savedCities(db, id);
  if (!stored) throw new Refusal("not_found", "That preview has expired. Upload the file again.");
  const feeds = groupedBy(stored.cities, credentialsName);
  for (const { name } of await storedSecretNames(db, [...feeds.keys()])) feeds.delete(name);
  const leastDuration =
    (mostRequestsToOneOperator(stored.cities) / project.settings.mds.requestsPerSecond) * SECOND;
  return { id, cities: stored.cities, lackCredentials: [...feeds.values()], leastDuration };
}

function mostRequestsToOneOperator(cities: BatchCity[]): number {
  const days = new Map<string, number>();
  for (const { operator, historyDays, changes } of cities)
    if (!changes) days.set(slug(operator), (days.get(slug(operator)) ?? 0) + historyDays);
  return Math.max(0, ...days.values()) * 24 * RECORD_KINDS.length;
}

/** What was previewed is what runs: a market may have been onboarded, edited or retired since. */
async function refuseOutdated(services: Services, id: string, cities: BatchCity[]): Promise<void> {
  const { db } = services;
  const underWay = await marketsBeingOnboarded(db);
  let outdated: BatchCity | undefined;
  for (const city of cities) {
    const { changes } = await previewUpdate(services, city, false);
    if (underWay.has(city.key) || !isDeepStrictEqual(changes, city.changes)) outdated ??= city;
  }
  // Looked at last, since the batch's own runs change its markets too.
  if (!outdated || (await wasStarted(db, `${id}:${outdated.key}`))) return;
  throw new Refusal(
    "conflict",
    `${outdated.city} (row ${outdated.row}) has changed since the preview, so nothing was started. Upload the file again.`,
  );
}

/** Starts one run for each city, all or none. Starting a batch twice starts it once. */
export async function startBatch(
  services: Services,
  actor: Actor,
  { id, onCreated }: { id: string; onCreated?: (tx: Transaction, run: Run) => Promise<void> },
): Promise<{ runs: Run[]; repeated: boolean }> {
  authorize(services.project.settings, actor, { kind: "partitions" });
  const { cities, lackCredentials } = await loadBatch(services, id);
  if (lackCredentials.length > 0)
    throw new Refusal(
      "invalid",
      lackCredentials.map(([feed]) => missingCredentials(feed!).message).join(" "),
    );
  await refuseOutdated(services, id, cities);
  const results = await triggerMany(
    services,
    actor,
    cities.map((city) => ({
      pipeline: ONBOARD_CITY,
      params: { ...city.extras, ...paramsOf(city) },
      idempotencyKey: `${id}:${city.key}`,
      groupId: id,
      watched: onCreated !== undefined,
      onCreated,
    })),
  );
  return { runs: results.map(({ run }) => run), repeated: results.every(({ created }) => !created) };
}
