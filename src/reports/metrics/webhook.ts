// The webhook by which Datadog's monitors reach Signalbox.
import { WebhooksIntegrationApi } from "@datadog/datadog-api-client/dist/packages/datadog-api-client-v1/apis/WebhooksIntegrationApi.js";
import { DATADOG_PAYLOAD } from "../../alerts/outside/senders.ts";
import { messageOf, Refusal } from "../../model/errors.ts";
import type { Services } from "../../services.ts";
import { configurationFor, datadogUrl } from "./client.ts";
import type { Installed } from "./install.ts";
import { statusOf } from "./metric.ts";

export interface WebhookRequest {
  /** Monitors name it as `@webhook-<name>`. */
  name: string;
  /** Where Datadog reaches Signalbox. */
  url: string;
  /** Called only if Datadog has no token yet, or with `newToken`. */
  makeToken: () => Promise<string>;
  newToken?: boolean | undefined;
}

const exists = (lookUp: Promise<unknown>): Promise<boolean> =>
  lookUp.then(
    () => true,
    (error: unknown) => (statusOf(error) === 404 ? false : Promise.reject(error)),
  );

function check({ name, url }: WebhookRequest): void {
  if (!/^[a-z][a-z0-9-]{0,50}$/.test(name))
    throw new Refusal(
      "invalid",
      `"${name}" cannot name a webhook. Use lower-case letters, digits and hyphens.`,
    );
  if (!/^(https:\/\/\S+|http:\/\/(127\.0\.0\.1|localhost)([:/]\S*)?)$/i.test(url))
    throw new Refusal(
      "invalid",
      `Datadog would send its token to "${url}", so that must be an https:// address.`,
    );
}

/** The token goes in a secret variable, which Datadog shows to nobody. */
export async function installWebhook(env: Services["env"], request: WebhookRequest): Promise<Installed[]> {
  check(request);
  const { name, url, makeToken, newToken } = request;
  const api = new WebhooksIntegrationApi(configurationFor(env));
  const variable = `${name.toUpperCase().replaceAll("-", "_")}_TOKEN`;
  const installed: Installed[] = [];
  try {
    const hasToken = await exists(api.getWebhooksIntegrationCustomVariable({ customVariableName: variable }));
    const hasWebhook = await exists(api.getWebhooksIntegration({ webhookName: name }));
    if (!hasToken || newToken) {
      const body = { name: variable, value: await makeToken(), isSecret: true };
      if (hasToken) await api.updateWebhooksIntegrationCustomVariable({ customVariableName: variable, body });
      else await api.createWebhooksIntegrationCustomVariable({ body });
      installed.push({ name: `Secret variable: ${variable}`, outcome: hasToken ? "updated" : "created" });
    }
    const body = {
      name,
      url: `${url.replace(/\/+$/, "")}/v1/alerts/datadog`,
      encodeAs: "json" as const,
      customHeaders: JSON.stringify({ Authorization: `Bearer $${variable}` }),
      payload: JSON.stringify(DATADOG_PAYLOAD, null, 2),
    };
    if (hasWebhook) await api.updateWebhooksIntegration({ webhookName: name, body });
    else await api.createWebhooksIntegration({ body });
    return [...installed, { name: `Webhook: @webhook-${name}`, outcome: hasWebhook ? "updated" : "created" }];
  } catch (error) {
    if (error instanceof Refusal) throw error;
    const hint =
      statusOf(error) === 403
        ? "DD_APP_KEY must be allowed to manage integrations."
        : "It is safe to try again.";
    throw new Refusal(
      "unavailable",
      `Setting up the webhook at ${datadogUrl(env)} failed: ${messageOf(error)}\n${hint}`,
    );
  }
}
