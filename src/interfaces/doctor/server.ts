import { createHmac, randomUUID } from "node:crypto";
import type { Health } from "../http/health.ts";
import { messageOf } from "../../model/errors.ts";
import { ANSWER_WITHIN, failed, type Finding, ok, warning } from "./finding.ts";
import { type BytesReply, type Request, requestBytes } from "../../platform/http-client.ts";
import { tryParseJson } from "../../model/json.ts";
import type { Environment } from "../../platform/environment.ts";

/** What a proxy answers while nothing is behind it. */
const NO_UPSTREAM = [502, 503, 504];

/** Asks the running server, at the addresses by which others are meant to reach it. Before the first start, none is expected. */
export async function checkServer(env: Environment, neverStarted: boolean): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const name of ["SIGNALBOX_URL", "SIGNALBOX_PUBLIC_URL"]) {
    const url = env[name]?.replace(/\/+$/, "");
    if (!url) continue;
    const health = await checkHealth(name, url, neverStarted);
    findings.push(health);
    if (health.state !== "ok") continue;
    if (name === "SIGNALBOX_URL" && env.SIGNALBOX_API_TOKEN)
      findings.push(await checkToken(url, env.SIGNALBOX_API_TOKEN));
    if (name === "SIGNALBOX_PUBLIC_URL" && env.SLACK_SIGNING_SECRET && !env.SLACK_APP_TOKEN) {
      findings.push(await checkRequestUrl(`${url}/slack/events`, env.SLACK_SIGNING_SECRET));
    }
  }
  return findings;
}

function ask(url: string, request: Request = {}): Promise<BytesReply> {
  return requestBytes(url, { ...request, timeout: ANSWER_WITHIN });
}

async function checkHealth(name: string, url: string, neverStarted: boolean): Promise<Finding> {
  const fix = `Check that "signalbox start" is running, and that ${name} is its address with no path, such as https://signalbox.example.com. To be reached from other machines it needs HOST=0.0.0.0.`;
  const notYet = warning(
    name,
    `Nothing answers at ${url} yet, as Signalbox has never been started on this database.`,
    'Run "signalbox start", and then doctor again to check this address.',
  );
  try {
    const response = await ask(`${url}/healthz`);
    const checks = tryParseJson<{ checks?: Health }>(response.body.toString())?.checks;
    if (!checks && neverStarted && NO_UPSTREAM.includes(response.status)) return notYet;
    if (!checks)
      return failed(name, `${url} answers with HTTP ${response.status}, but is not Signalbox.`, fix);
    const unwell = Object.entries(checks).filter(([, check]) => !check.ok);
    if (unwell.length === 0) return ok(name, `${url} is healthy.`);
    const causes = unwell.map(([part, { detail = "down" }]) => `${part}: ${detail}`).join("; ");
    const advice = "Run doctor on that machine, and read the server's log.";
    return failed(name, `${url} is not ready (${causes}).`, advice);
  } catch (error) {
    if (neverStarted && /^https?:\/\//i.test(url)) return notYet;
    return failed(name, `${url} cannot be reached: ${messageOf(error)}.`, fix);
  }
}

async function checkToken(url: string, token: string): Promise<Finding> {
  const { status } = await ask(`${url}/v1/runs?limit=1`, {
    headers: { authorization: `Bearer ${token.trim()}` },
  });
  if (status === 200) return ok("API token", "The server accepts SIGNALBOX_API_TOKEN.");
  const fix = 'Use the server\'s own token, or one from "signalbox tokens create".';
  return failed("API token", `The server answers SIGNALBOX_API_TOKEN with HTTP ${status}.`, fix);
}

/** The handshake that Slack itself makes when a Request URL is saved. */
async function checkRequestUrl(url: string, secret: string): Promise<Finding> {
  const check = "Slack Request URL";
  const challenge = randomUUID();
  const body = JSON.stringify({ type: "url_verification", challenge });
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signature = createHmac("sha256", secret).update(`v0:${timestamp}:${body}`).digest("hex");
  const response = await ask(url, {
    method: "POST",
    body,
    headers: {
      "content-type": "application/json",
      "x-slack-request-timestamp": timestamp,
      "x-slack-signature": `v0=${signature}`,
    },
  });
  if (response.body.includes(challenge)) return ok(check, `Give Slack ${url} as every Request URL.`);
  const fix =
    response.status === 401
      ? 'Give the server the "Signing Secret" from "Basic Information" as SLACK_SIGNING_SECRET.'
      : 'Route /slack/events to a process with the "slack" role that has SLACK_SIGNING_SECRET and no SLACK_APP_TOKEN.';
  return failed(check, `${url} answers Slack's handshake with HTTP ${response.status}.`, fix);
}
