import type { View } from "@slack/web-api";
import { z } from "zod";
import {
  batchPreview,
  credentialsBlockId,
  CSV_INPUT,
  csvForm,
  failedCities,
} from "../../blocks/markets/batch-forms.ts";
import { alreadyStarted } from "../../blocks/markets/onboard-form.ts";
import { type BatchCity, MAX_CSV_BYTES } from "../../src/markets/city-request.ts";
import { pastedCredentials } from "../../src/markets/mds/credentials.ts";
import { checkBatch, loadBatch, startBatch } from "../../src/markets/operations/batch.ts";
import { setCredentials } from "../../src/markets/operations/credentials.ts";
import { failedOnboardings } from "../../src/markets/operations/read.ts";
import { Refusal } from "../../src/model/errors.ts";
import { follow } from "../../src/operations/runs/progress-messages.ts";
import type { ActionContext, ViewContext } from "../toolkit/feature.ts";
import { refuseIfClosed, blameInput } from "../toolkit/refusals.ts";
import { labelOfOnboarding } from "./progress.ts";
import { showModal } from "../toolkit/answers.ts";

/** One mistyped city must not pass for a wrong token. */
const CITIES_TRIED = 3;

export function openCsvForm(context: ActionContext): Promise<void> {
  return showModal(context, "Onboard many cities", () => csvForm());
}

export async function submitCsv({ services, actor, values, metadata, download }: ViewContext): Promise<View> {
  const { tries } = z.object({ tries: z.number() }).parse(metadata);
  const { batch, problems, ignoredColumns } = await blameInput(`${CSV_INPUT}-${tries}`, async () => {
    const [file] = values.files(CSV_INPUT);
    if (!file) throw new Refusal("invalid", "Choose a CSV file.");
    return checkBatch(services, actor, await download(file, MAX_CSV_BYTES));
  });
  return batch ? batchPreview(batch, ignoredColumns) : csvForm({ problems, tries: tries + 1 });
}

async function storeFor(
  { services, actor }: ViewContext,
  cities: BatchCity[],
  pasted: string,
): Promise<string | undefined> {
  let problem: string | undefined;
  for (const { operator, mdsUrl } of cities.slice(0, CITIES_TRIED)) {
    try {
      await setCredentials(services, actor, { operator, mdsUrl, ...pastedCredentials(pasted) });
      return undefined;
    } catch (error) {
      if (!(error instanceof Refusal) || error.code !== "invalid") throw error;
      problem ??= error.message;
    }
  }
  return problem;
}

export async function submitBatch(context: ViewContext): Promise<View | void> {
  const { services, actor, values } = context;
  const { id } = z.object({ id: z.string() }).parse(context.metadata);
  const problems: Record<string, string> = {};
  const { lackCredentials } = await loadBatch(services, id);
  await Promise.all(
    lackCredentials.map(async (cities) => {
      const blockId = credentialsBlockId(cities[0]!.row);
      const pasted = values.text(blockId);
      const problem = pasted && (await storeFor(context, cities, pasted));
      if (problem) problems[blockId] = problem;
    }),
  );
  if (Object.keys(problems).length > 0)
    throw new Refusal("invalid", Object.values(problems).join(" "), problems);
  // More operators lacked credentials than one form has boxes for.
  const batch = await loadBatch(services, id);
  if (batch.lackCredentials.length > 0) return batchPreview(batch, []);

  const place = await context.place();
  await refuseIfClosed(context, "no city of the file was onboarded");
  const { repeated } = await startBatch(services, actor, {
    id,
    onCreated: (tx, run) => follow(services, tx, { key: id, runIds: [run.id], ...place }),
  });
  if (repeated) return alreadyStarted("This batch");
}

export function openFailedCities(context: ActionContext): Promise<void> {
  const ids = z.array(z.number().int());
  const { runIds, others } = context.parsed(
    z.union([
      z.object({ runIds: ids, others: z.number() }),
      ids.transform((all) => ({ runIds: all, others: 0 })),
    ]),
  );
  return showModal(context, "Edit and retry", async () => {
    const failed = await failedOnboardings(context.services, context.actor, runIds);
    return failedCities(failed, others, labelOfOnboarding);
  });
}
