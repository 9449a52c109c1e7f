import { messageOf } from "../../model/errors.ts";
import type { Services } from "../../services.ts";
import { statusOf } from "./metric.ts";

export interface DatadogCheck {
  state: "off" | "ok" | "failed";
  message: string;
  fix?: string;
}

/** Asks Datadog whether the key is good. It submits nothing. */
export async function checkDatadog(env: Services["env"]): Promise<DatadogCheck> {
  if (!env.DD_API_KEY) return { state: "off", message: "DD_API_KEY is not set, so no metrics are sent." };
  const { configurationFor, datadogUrl } = await import("./client.ts");
  const { AuthenticationApi } =
    await import("@datadog/datadog-api-client/dist/packages/datadog-api-client-v1/apis/AuthenticationApi.js");
  const url = datadogUrl(env);
  try {
    await new AuthenticationApi(configurationFor(env)).validate();
    return { state: "ok", message: `${url} accepts the API key.` };
  } catch (error) {
    const status = statusOf(error);
    if (status === 401 || status === 403) {
      return {
        state: "failed",
        message: `${url} refuses the API key.`,
        fix: "Check DD_API_KEY, and that DD_SITE is your organisation's site, such as datadoghq.eu.",
      };
    }
    return {
      state: "failed",
      message: status
        ? `${url} answered with HTTP ${status}.`
        : `${url} cannot be reached: ${messageOf(error)}.`,
      fix: "Check DD_SITE or DD_URL, and that this machine may connect to it.",
    };
  }
}
