import { messageOf } from "../../model/errors.ts";
import { statusOf } from "../../reports/metrics/metric.ts";
import { ANSWER_WITHIN, failed, type Finding, ok } from "./finding.ts";
import type { Environment } from "../../platform/environment.ts";
import { namedProxy } from "../../platform/network/proxy.ts";
import type { Project } from "../../definitions/project.ts";

// Checks the services that Signalbox only sends to.

/** Says which proxies are in use. The other checks show whether they work. */
export function checkProxies(env: Environment): Finding[] {
  return (["HTTPS_PROXY", "HTTP_PROXY"] as const).flatMap((name) => {
    try {
      const proxy = namedProxy(env, name);
      return proxy ? ok("Proxy", `${name} is ${proxy.url.origin}, for all but loopback and NO_PROXY.`) : [];
    } catch (error) {
      return failed("Proxy", `${messageOf(error)}.`, "Correct it, or unset it.");
    }
  });
}

/** Asks Datadog whether the key is good. It submits nothing. */
export async function checkDatadog(env: Environment): Promise<Finding> {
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
    const fix = "Check DD_SITE or DD_URL, and that this machine may connect to it.";
    return failed(check, `${url} ${problem}.`, fix);
  }
}

const SMTP_FIX = "Set SMTP_URL like smtps://user:password@mail.example.com:465, or smtp:// for port 587.";

/** Signs in and sends nothing. */
export async function checkEmail({ SMTP_URL: url }: Environment, { pipelines }: Project): Promise<Finding> {
  if (!url) {
    const sender = pipelines.find(
      ({ alerts, tasks }) => alerts.email.length > 0 || tasks.some(({ job }) => job.type === "email"),
    );
    if (sender) return failed("Email", `${sender.name} sends email, but SMTP_URL is not set.`, SMTP_FIX);
    return { check: "Email", state: "off", message: "SMTP_URL is not set, so no email is sent." };
  }
  if (!/^smtps?:\/\//i.test(url) || !URL.canParse(url))
    return failed("Email", "SMTP_URL is not an SMTP URL.", SMTP_FIX);
  const { default: nodemailer } = await import("nodemailer");
  const transport = nodemailer.createTransport({
    url,
    connectionTimeout: ANSWER_WITHIN,
    greetingTimeout: ANSWER_WITHIN,
  });
  try {
    await transport.verify();
    return ok("Email", `${new URL(url).host} lets us in.`);
  } catch (error) {
    return failed("Email", `Cannot use the mail server: ${messageOf(error)}.`, SMTP_FIX);
  } finally {
    transport.close();
  }
}
