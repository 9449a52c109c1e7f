import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { slug } from "../../src/markets/key.ts";
import type { CredentialKind, CredentialsInput } from "../../src/markets/mds/credentials.ts";
import { generateTrips, type SampleTrip } from "./activity.ts";
import {
  answerProvider,
  describeRequest,
  type ProviderOptions,
  refusal,
  type SampleReply,
  type SampleRequest,
} from "./provider-api.ts";
import { SAMPLE_TOKEN, SignIn } from "./sign-in.ts";

export { SAMPLE_TOKEN };

export interface SampleOperatorOptions extends ProviderOptions {
  port: number;
  auth: CredentialKind;
  token: string;
  /** The daily average for each city. Each trip brings about 2.2 events. */
  tripsPerHour: number;
  /** Trips to serve instead of generated ones, by the hour in which they end. */
  recorded?: Map<number, SampleTrip[]>;
  /** Sees each request first. It may answer in the operator's place, or just take its time. */
  intercept?: (request: SampleRequest) => SampleReply | undefined | Promise<SampleReply | undefined>;
}

export interface SampleOperator {
  origin: string;
  readonly token: string;
  /** What a client needs for the configured kind of `auth`. */
  readonly credentials: CredentialsInput;
  /** The latest requests, oldest first. */
  requests: SampleRequest[];
  /** The heaviest load seen so far; `perSecond` is over any one second. */
  peak: { concurrent: number; perSecond: number };
  cityUrl(city: string): string;
  configure(changes: Partial<SampleOperatorOptions>): void;
  expireTokens(): void;
  close(): Promise<void>;
}

const REQUESTS_KEPT = 20_000;

/** An MDS Provider API on loopback that has plausible trips and events for any city. */
export async function startSampleOperator(
  given: Partial<SampleOperatorOptions> = {},
): Promise<SampleOperator> {
  const options: SampleOperatorOptions = {
    port: 0,
    now: () => new Date(),
    versions: ["1.2"],
    auth: "token",
    token: SAMPLE_TOKEN,
    tripsPerHour: 20,
    ...given,
  };
  const { recorded } = options;
  const tripsOf = (city: string, hour: number): SampleTrip[] =>
    recorded ? (recorded.get(hour) ?? []) : generateTrips(city, hour, options.tripsPerHour);
  const signIn = new SignIn();
  const requests: SampleRequest[] = [];
  const peak = { concurrent: 0, perSecond: 0 };
  const arrivals: number[] = [];
  let concurrent = 0;

  async function answer(incoming: IncomingMessage): Promise<SampleReply> {
    const request = describeRequest(new URL(incoming.url ?? "/", origin), incoming.headers);
    if (requests.push(request) > REQUESTS_KEPT) requests.splice(0, REQUESTS_KEPT / 2);
    const intercepted = await options.intercept?.(request);
    if (intercepted) return intercepted;
    const { authorization } = incoming.headers;
    if (incoming.method === "POST") {
      const body = signIn.issue(request.url, authorization, await text(incoming));
      return body ? { status: 200, body } : refusal(401, "Unknown client.");
    }
    const token = /^Bearer (.+)$/.exec(authorization ?? "")?.[1] ?? "";
    const accepted =
      options.auth === "token" ? token === options.token : signIn.accepts(options.auth, token, origin);
    return accepted ? answerProvider(request, options, tripsOf) : refusal(401, "Bad or expired token.");
  }

  async function serve(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const arrived = performance.now();
    while ((arrivals[0] ?? arrived) <= arrived - 1000) arrivals.shift();
    peak.perSecond = Math.max(peak.perSecond, arrivals.push(arrived));
    peak.concurrent = Math.max(peak.concurrent, ++concurrent);
    const { status, headers, body } = await answer(incoming).catch((error: Error) =>
      refusal(500, error.message),
    );
    concurrent--;
    if (status === 102) return outgoing.writeProcessing();
    outgoing.writeHead(status, { "content-type": "application/json", ...headers });
    outgoing.end(typeof body === "string" || body instanceof Buffer ? body : JSON.stringify(body));
  }

  const server = createServer((incoming, outgoing) => void serve(incoming, outgoing));
  await once(server.listen(options.port, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    origin,
    get token() {
      return options.token;
    },
    get credentials() {
      return signIn.credentials(options.auth, origin, options.token);
    },
    requests,
    peak,
    cityUrl: (city) => `${origin}/${slug(city)}`,
    configure: (changes) => void Object.assign(options, changes),
    expireTokens: () => signIn.expireTokens(),
    async close() {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
}
