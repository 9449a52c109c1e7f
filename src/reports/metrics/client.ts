// The package's index loads 7,000 modules. These paths load a ninth of that, and are why its version is pinned.
import {
  type Configuration,
  createConfiguration,
} from "@datadog/datadog-api-client/dist/packages/datadog-api-client-common/configuration.js";
import { BaseServerConfiguration } from "@datadog/datadog-api-client/dist/packages/datadog-api-client-common/servers.js";
import { EventsApi } from "@datadog/datadog-api-client/dist/packages/datadog-api-client-v1/apis/EventsApi.js";
import { MetricsApi } from "@datadog/datadog-api-client/dist/packages/datadog-api-client-v1/apis/MetricsApi.js";
import type { EventCreateRequest } from "@datadog/datadog-api-client/dist/packages/datadog-api-client-v1/models/EventCreateRequest.js";
import { logger } from "@datadog/datadog-api-client/dist/logger.js";
import { SECOND } from "../../model/clock.ts";
import type { Services } from "../../services.ts";
import { type Series, tagList } from "./metric.ts";

export type DatadogEvent = Pick<
  EventCreateRequest,
  "title" | "text" | "alertType" | "aggregationKey" | "dateHappened" | "tags"
>;

const TIMEOUT = 10 * SECOND;

/** With four tags of the longest kind and `env`, this many still stay under the 3,200,000 bytes that a request may have. */
const SERIES_IN_REQUEST = 1000;

// It would print every network error in its own format; we log them once, in ours.
logger.setLevel("silent");

export function datadogUrl(env: Services["env"]): string {
  return env.DD_URL?.replace(/\/+$/, "") || `https://api.${env.DD_SITE || "datadoghq.com"}`;
}

export function configurationFor(env: Services["env"]): Configuration {
  return createConfiguration({
    baseServer: new BaseServerConfiguration(datadogUrl(env), {}),
    authMethods: { apiKeyAuth: env.DD_API_KEY, appKeyAuth: env.DD_APP_KEY },
    // The client has no timeout of its own.
    fetch: (url: string, init: RequestInit) => fetch(url, { ...init, signal: AbortSignal.timeout(TIMEOUT) }),
  });
}

export interface Datadog {
  sendSeries(series: Series[]): Promise<void>;
  sendEvent(event: DatadogEvent): Promise<void>;
}

export function connectDatadog(env: Services["env"]): Datadog {
  const configuration = configurationFor(env);
  const metrics = new MetricsApi(configuration);
  const events = new EventsApi(configuration);
  // Always there, since a monitor grouped by a tag does not see points that lack it.
  const common = tagList({ env: env.DD_ENV || "none" });
  return {
    async sendSeries(all) {
      for (let from = 0; from < all.length; from += SERIES_IN_REQUEST) {
        const series = all
          .slice(from, from + SERIES_IN_REQUEST)
          .map((one) => ({ ...one, tags: [...one.tags, ...common] }));
        await metrics.submitMetrics({ body: { series } });
      }
    },
    async sendEvent(event) {
      await events.createEvent({ body: { ...event, tags: [...(event.tags ?? []), ...common] } });
    },
  };
}
