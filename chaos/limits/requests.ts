import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { MAX_CITIES } from "../../src/markets/city-request.ts";
import { MAX_REPLY_BYTES } from "../../src/markets/mds/transport.ts";
import { LIMITS } from "../../src/model/limits.ts";
import type { SampleOperator } from "../../sandbox/mds/operator.ts";
import type { Trial } from "./trial.ts";

const MIB = 2 ** 20;

export const PROJECT = {
  "signalbox.yml": 'mds: { allowHosts: ["127.0.0.1"] }',
  "pipelines/all.yml": `
name: takes
params: { value: { type: json } }
tasks: { only: { script: "true" } }
---
name: writes
params: { bytes: { type: number } }
tasks:
  only:
    script: printf '"%0*d"' "$BYTES" 0 > "$SIGNALBOX_OUTPUT"
    env: { BYTES: "{{ params.bytes }}" }
---
name: chatters
tasks: { only: { script: "yes 'a line of the log' | head -c ${300 * MIB}; echo the end" } }
---
name: rambles
tasks: { only: { script: "head -c ${100 * MIB} /dev/zero | tr '\\\\0' x; exit 1" } }
---
name: often
schedule: "* * * * *"
tasks: { only: { script: "true" } }`,
};

/** Each through the API of one running server. */
export function requestTrials(url: string, token: string, operator: SampleOperator): Trial[] {
  async function call(path: string, body?: object | string | Buffer, headers = {}): Promise<string> {
    const response = await fetch(url + path, {
      method: body === undefined ? "GET" : "POST",
      headers: { authorization: `Bearer ${token}`, ...headers },
      body: typeof body === "string" || body instanceof Buffer ? body : JSON.stringify(body),
    });
    return `${response.status} ${await response.text()}`;
  }
  const trigger = (pipeline: string, params: object): Promise<string> =>
    call(`/v1/pipelines/${pipeline}/runs`, { params });

  /** How the run ended, and the sizes of what was kept of it. */
  async function outcome(pipeline: string, params: object = {}): Promise<string> {
    const read = async (path: string) => JSON.parse((await call(path)).slice(4));
    let run = JSON.parse((await trigger(pipeline, params)).slice(4));
    while (!run.finishedAt) run = await sleep(50).then(() => read(`/v1/runs/${run.id}`));
    const { text, error } = await read(`/v1/runs/${run.id}/logs`);
    const cut = text.length < LIMITS.logExcerptBytes * 1.01 && (error ?? "").length <= LIMITS.errorCharacters;
    return `${run.state}, ${cut ? "within the limits" : "too much kept"}: ${error?.slice(0, 100) ?? text.slice(-8)}`;
  }

  function hugeReply(): Promise<string> {
    const part = gzipSync(" ".repeat(16 * MIB));
    const body = Buffer.concat(Array<Buffer>((4 * MAX_REPLY_BYTES) / (16 * MIB)).fill(part));
    operator.configure({ intercept: () => ({ status: 200, headers: { "content-encoding": "gzip" }, body }) });
    const feed = { mdsUrl: operator.cityUrl("Lisbon"), mdsToken: operator.token };
    return call("/v1/markets", { params: { city: "Lisbon", operator: "Acme", timezone: "UTC", ...feed } });
  }

  const runs = "/v1/pipelines/takes/runs";
  const cities = (count: number): string =>
    `city,operator,timezone,mdsUrl\n${Array.from({ length: count }, (_, at) => `c${at},Acme,UTC,${operator.origin}/c${at}`).join("\n")}`;
  const backfill = (from: string, to: string): Promise<string> =>
    call("/v1/pipelines/often/backfill", { from, to, dryRun: true });
  const trials: [name: string, attempt: () => Promise<string>, expected: RegExp][] = [
    [
      "Parameters just within",
      () => trigger("takes", { value: [["x".repeat(LIMITS.paramsBytes - 100)]] }),
      /^200/,
    ],
    ["Parameters of 1 MiB", () => trigger("takes", { value: [["x".repeat(MIB)]] }), /^413.*256 KiB/],
    [
      "An event's payload of 1 MiB",
      () => call("/v1/events", { name: "a", id: "1", payload: "x".repeat(MIB) }),
      /^413.*256 KiB/,
    ],
    ["A body of 100 MiB", () => call(runs, Buffer.alloc(100 * MIB, " ")), /^413.*limit/],
    [
      "A body that unzips to 200 MiB",
      () => call(runs, gzipSync(Buffer.alloc(200 * MIB, " ")), { "content-encoding": "gzip" }),
      /^413.*limit/,
    ],
    ["A body nested a million deep", () => call(runs, "[".repeat(1e6) + "]".repeat(1e6)), /^413.*nested/],
    ["An output just within", () => outcome("writes", { bytes: LIMITS.outputBytes - 10 }), /^succeeded/],
    ["An output of 100 MiB", () => outcome("writes", { bytes: 100 * MIB }), /^failed.*the limit is/],
    ["A log of 300 MiB", () => outcome("chatters"), /^succeeded, within the limits: the end/],
    ["An error of one 100 MiB line", () => outcome("rambles"), /^failed, within the limits/],
    ["A CSV with the most cities", () => call("/v1/market-batches", cities(MAX_CITIES)), /^200/],
    ["A CSV of 5,000 cities", () => call("/v1/market-batches", cities(5000)), /^413.*at most 1000 cities/],
    [
      "A CSV that ends in a million blank rows",
      () => call("/v1/market-batches", cities(1) + "\n".repeat(1e6)),
      /^200/,
    ],
    ["A backfill just within", () => backfill("2026-01-01", "2026-01-13"), /^200/],
    [
      "A backfill of every minute of a century",
      () => backfill("1926-01-01", "2026-01-01"),
      /^413.*20000 runs/,
    ],
    ["An MDS reply that unzips to 1 GiB", hugeReply, /^4\d\d.*more than 256 MB/],
  ];
  return trials.map(([name, attempt, expected]) => ({ name, attempt, expected }));
}
