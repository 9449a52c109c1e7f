import { createHmac } from "node:crypto";
import type { Payload } from "../payloads.ts";
import { SlackError } from "../faults.ts";
import type { Envelope, Transport } from "./courier.ts";

function encode({ type, payload }: Envelope): { body: string; contentType: string } {
  if (type === "events_api") return { body: JSON.stringify(payload), contentType: "application/json" };
  const fields =
    type === "interactive" ? { payload: JSON.stringify(payload) } : (payload as Record<string, string>);
  return { body: new URLSearchParams(fields).toString(), contentType: "application/x-www-form-urlencoded" };
}

export function signedHttp(url: string, signingSecret: string): Transport {
  return async (envelope, signal) => {
    const { body, contentType } = encode(envelope);
    // Real time, because Bolt compares it with the real time.
    const timestamp = String(Math.floor((performance.timeOrigin + performance.now()) / 1000));
    const signature = createHmac("sha256", signingSecret).update(`v0:${timestamp}:${body}`).digest("hex");
    const headers = {
      "content-type": contentType,
      "x-slack-request-timestamp": timestamp,
      "x-slack-signature": `v0=${signature}`,
      ...(envelope.retry > 0 && {
        "x-slack-retry-num": String(envelope.retry),
        "x-slack-retry-reason": "http_timeout",
      }),
    };
    const response = await fetch(url, { method: "POST", headers, body, signal });
    const text = await response.text();
    if (!response.ok) throw new SlackError("dispatch_failed", [`the app answered HTTP ${response.status}`]);
    if (response.headers.get("content-type")?.includes("json")) return JSON.parse(text) as Payload;
    return text ? { text } : {};
  };
}
