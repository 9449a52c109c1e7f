import { markBuiltIn } from "../definitions/code-location.ts";
import type { ParamsCheck } from "../definitions/project.ts";
import {
  type Builder,
  extendPipeline,
  type JobTask,
  type ParamSpecs,
  type ParamValues,
  pipeline,
  type PipelineOptions,
  type PipelineSource,
  type TaskHandle,
} from "../definitions/typescript-api.ts";
import type { JsonObject } from "../model/json.ts";
import { addedByProject, checkCityParams, CITY_PARAMS, MDS_SYNC, ONBOARD_CITY } from "./city-request.ts";
import type { DataTotals } from "./ingest/data-report.ts";
import { MARKET_SET } from "./market.ts";
import { readFirstDays } from "./steps/first-days.ts";
import { ingestHistory } from "./steps/ingest-history.ts";
import {
  assignBoundary,
  type AssignedBoundary,
  checkCredentials,
  type CreatedMarket,
  createMarket,
  failFastForPeople,
  setUpSync,
} from "./steps/onboarding.ts";
import { syncMarket } from "./steps/sync.ts";

/** The built-in steps, for a project's own to take as `inputs` or `needs`. */
interface OnboardingSteps {
  market: TaskHandle<CreatedMarket>;
  history: TaskHandle<DataTotals>;
  sync: TaskHandle;
  boundary: TaskHandle<AssignedBoundary | null>;
}

export interface OnboardCityOptions<Specs extends ParamSpecs> extends Omit<
  PipelineOptions<Specs>,
  "name" | "check"
> {
  /** Applies after the built-in one. */
  check?: ParamsCheck<ParamValues<typeof CITY_PARAMS> & ParamValues<Specs>>;
  /** A function that adds tasks, or tasks by name as in YAML. */
  tasks?:
    | ((builder: Builder<ParamValues<typeof CITY_PARAMS & Specs>> & OnboardingSteps) => unknown)
    | Readonly<Record<string, JobTask>>;
}

const STEPS = {
  market: { name: "create-market" },
  history: { name: "ingest-history" },
  sync: { name: "set-up-sync" },
  boundary: { name: "assign-boundary" },
} satisfies OnboardingSteps;

const SAFE_TO_REPEAT = { idempotent: true, retries: 2 };

/** The onboarding pipeline, with a project's own fields and steps. Export it from a file in `pipelines/`. */
export function onboardCity<const Specs extends ParamSpecs = Record<never, never>>({
  params,
  tasks,
  ...options
}: OnboardCityOptions<Specs> = {}): PipelineSource {
  const added: ParamSpecs = addedByProject(params ?? {});
  const isKept = ([name]: [string, unknown]): boolean =>
    added[name] !== undefined && added[name].type !== "secret";
  const builtIn = pipeline(
    {
      name: ONBOARD_CITY,
      description: "Connects a city's MDS feed, loads its history, and derives its boundary",
      // Each operator's own limits pace a batch. A limit on runs would let one operator's cities hold up another's.
      maxActiveRuns: 10_000,
      params: CITY_PARAMS,
      check: checkCityParams,
      // The market, so that a second try with a corrected URL or token recovers the first.
      subject: `{{ params.operator | remove: "'" | slugify: "latin" }}-{{ params.city | remove: "'" | slugify: "latin" }}`,
    },
    ({ task }) => {
      const perOperator = { concurrency: 2, concurrencyKey: '{{ params.operator | slugify: "latin" }}' };
      const dialects = task(
        "check-credentials",
        { label: "Check MDS credentials", ...SAFE_TO_REPEAT, ...perOperator },
        checkCredentials,
      );
      const market = task(
        STEPS.market.name,
        { label: "Create market", ...SAFE_TO_REPEAT, inputs: { dialects } },
        (context) =>
          createMarket(
            context,
            context.inputs.dialects,
            Object.fromEntries(Object.entries(context.params).filter(isKept)) as JsonObject,
          ),
      );
      const onMarket = { ...SAFE_TO_REPEAT, inputs: { market } };
      const reading = { ...onMarket, ...perOperator, retries: 4, retryDelay: "30s" };
      const firstDays = task(
        "read-first-days",
        { label: "Read the last days and start syncing", ...reading },
        (context) => readFirstDays(context, context.inputs.market.key).catch(failFastForPeople),
      );
      const history = task(
        STEPS.history.name,
        { label: "Ingest history", ...reading, needs: [firstDays] },
        (context) => ingestHistory(context, context.inputs.market.key).catch(failFastForPeople),
      );
      const boundary = task(
        STEPS.boundary.name,
        { label: "Assign boundary", ...onMarket, needs: [history] },
        (context) => assignBoundary(context, context.inputs.market.key),
      );
      // After the boundary, so that no pipeline of the market reads the provisional one.
      task(
        STEPS.sync.name,
        { label: "Start its pipelines", ...onMarket, needs: [history, boundary] },
        (context) => setUpSync(context, context.inputs.market.key),
      );
    },
  );
  markBuiltIn(builtIn.code.values());
  return extendPipeline<Specs, ParamValues<typeof CITY_PARAMS>>(builtIn, {
    ...options,
    params,
    tasks:
      typeof tasks === "function"
        ? (builder) => tasks({ ...builder, ...STEPS } as Parameters<typeof tasks>[0])
        : tasks,
  });
}

const mdsSync = pipeline(
  {
    name: MDS_SYNC,
    description: "Reads each market's new and recently changed MDS data",
    schedule: "*/5 * * * *",
    partitions: MARKET_SET,
    // One run reads everything that was missed.
    catchup: "latest",
    params: {
      lookbackHours: { type: "number", required: false, description: "Read this many past hours again" },
    },
  },
  ({ task }) => {
    task(
      "sync",
      // Syncs that only wait for their operator's limit must not fill the workers.
      {
        label: "Sync",
        idempotent: true,
        retries: 1,
        concurrency: 4,
        concurrencyKey: "{{ partition.values.operator }}",
      },
      (context) => syncMarket(context, context.params.lookbackHours).catch(failFastForPeople),
    );
  },
);

export const marketPipelines: PipelineSource[] = [onboardCity(), mdsSync];
