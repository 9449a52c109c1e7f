import { messageOf } from "../../model/errors.ts";
import type { Services } from "../../services.ts";
import { statusOf } from "../../reports/metrics/metric.ts";
import { failed, type Finding, ok } from "./finding.ts";

/** Asks Datadog whether the key is good. It submits nothing. */
export async function checkDatadog(env: Services["env"]): Promise<Finding> {
  const check = "Datadog";
  if (!env.DD_API_KEY)
    return { check, state: "off", message: "DD_API_KEY is not set, so no metrics are sent." };
  const { configurationFor, datadogUrl } = await import("../../reports/metrics/client.ts");
  const { AuthenticationApi } =
    await import("@datadog/datadog-api-client/dist/packages/datadog-api-client-v1/apis/AuthenticationApi.js");
  const url = datadogUrl(env);
  try {
    await new AuthenticationApi(configurationFor(env)).validate();
    return ok(check, `${url} accepts the API key.`);
  } catch (error) {
    const status = statusOf(error);
    if (status === 401 || status === 403) {
      const fix = "Check DD_API_KEY, and that DD_SITE is your organisation's site, such as datadoghq.eu.";
      return failed(check, `${url} refuses the API key.`, fix);
    }
    const problem = status ? `answered with HTTP ${status}` : `cannot be reached: ${messageOf(error)}`;
    return failed(
      check,
      `${url} ${problem}.`,
      "Check DD_SITE or DD_URL, and that this machine may connect to it.",
    );
  }
}
