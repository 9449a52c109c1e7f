import { setTimeout as sleep } from "node:timers/promises";
import { MINUTE, SECOND } from "../src/model/clock.ts";
import type { Cluster } from "./cluster.ts";
import { CLOSED_DAYS, namesOf, PAST_DAYS, RATE, SHAPES, SINGLE_USE } from "./project/shapes.ts";
import type { Random } from "./random.ts";

/** A trigger that Signalbox said yes to. */
export interface Accepted {
  pipeline: string;
  ticket: string;
  run: number;
  /** The newest that had been registered when it was asked for. */
  edition: number;
}

/** `fan` and `chain` make up the volume. */
const WEIGHTS = {
  chain: 12,
  fan: 8,
  pooled: 2,
  keyed: 4,
  rated: 2,
  serial: 2,
  flaky: 1,
  fragile: 2,
  secretive: 1,
  remote: 1,
  shell: 1,
  mapped: 1,
  branching: 1,
  waiting: 1,
  tidy: 1,
  upgraded: 1,
  region: 1,
  rerun: 2,
  rare: 1,
};
const RARE = { doomed: 2, late: 2, onboard: 1, untidy: 1, overdue: 1 };
export const REGIONAL = ["left", "right", "join", "report", "early", "opening"];

function tasksIn(pipeline: string): number {
  const tasks = Object.entries(SHAPES[pipeline]?.tasks ?? {});
  return tasks.flatMap(([name, shape]) => (shape.since ? [] : namesOf(name, shape))).length;
}

/** Asks for work through the API, as a careful client would, and remembers what was promised. */
export class Load {
  readonly accepted: Accepted[] = [];
  readonly regions: string[] = [];
  readonly cities: string[] = [];
  /** Runs that were rerun with downstream, each once. */
  readonly rerun = new Set<number>();
  /** Answers that no fault excuses. */
  readonly problems: string[] = [];
  /** Recorded tasks asked for so far, without retries and reruns. */
  tasks = 0;
  edition = 0;
  readonly #cluster: Cluster;
  readonly #random: Random;
  readonly #kinds: Generator<keyof typeof WEIGHTS, never>;
  readonly #rare: Generator<keyof typeof RARE, never>;
  readonly #used = { doomed: 0, late: 0, onboard: 0 };
  /** With when each was made, oldest first. */
  readonly #inFlight = new Map<Promise<unknown>, number>();
  #tickets = 0;
  #calls = 0;

  constructor(cluster: Cluster, random: Random) {
    this.#cluster = cluster;
    this.#random = random;
    this.#kinds = random.deal(WEIGHTS);
    this.#rare = random.deal(RARE);
  }

  get unanswered(): number {
    return this.#inFlight.size;
  }

  /** When the oldest unanswered call was made. */
  get waitingSince(): number {
    return this.#inFlight.values().next().value ?? Infinity;
  }

  async answered(): Promise<void> {
    await Promise.all(this.#inFlight.keys());
  }

  /** One of each kind, so that the shortest run meets them all, and enough at once to fill each limit. */
  begin(): void {
    for (const kind of Object.keys(WEIGHTS)) this.#ask(kind as keyof typeof WEIGHTS, 1);
    for (const kind of Object.keys(RARE)) this.#somethingRare(kind as keyof typeof RARE);
    for (const kind of ["keyed", "rated", "serial", "remote"] as const)
      for (let made = 0; made < RATE.starts; made++) this.#ask(kind, 1);
  }

  /** Asks for the next piece of the mix. `bulk` multiplies only the kinds that no limit paces. */
  more(bulk: number): void {
    this.#ask(this.#kinds.next().value, bulk);
  }

  /** Call it when a process has started with this edition. It asks for what only such a process can do. */
  upgrade(edition: number): void {
    this.edition = edition;
    this.trigger("growing");
    this.trigger(`added-${edition}`);
  }

  trigger(pipeline: string, given: object = {}): { ticket: string; answered: Promise<unknown> } {
    const [ticket, edition] = [`ticket-${this.#tickets++}`, this.edition];
    const params = pipeline === "onboard-city" ? given : { ...given, ticket };
    this.tasks += tasksIn(pipeline);
    const asked = this.#call("POST", `/v1/pipelines/${pipeline}/runs`, { params, idempotencyKey: ticket });
    const accepted = asked.then(({ id }) =>
      this.accepted.push({ pipeline, ticket, run: Number(id), edition }),
    );
    return { ticket, answered: this.#track(accepted) };
  }

  /** Cancels what was accepted, and forgets it. */
  async cancelAll(): Promise<void> {
    await Promise.all(
      this.accepted.splice(0).map(({ run }) => this.#call("POST", `/v1/runs/${run}/cancel`, {})),
    );
  }

  #ask(kind: keyof typeof WEIGHTS, bulk: number): void {
    if (kind === "region") void this.#track(this.#addRegion());
    else if (kind === "rerun") void this.#track(this.#rerunOne());
    else if (kind === "rare") this.#somethingRare(this.#rare.next().value);
    else if (kind === "upgraded") this.upgrade(this.edition);
    else if (kind === "fan" || kind === "chain") for (let made = 0; made < bulk; made++) this.trigger(kind);
    else if (kind === "keyed") this.trigger(kind, { customer: this.#random.pick(["a", "b"]) });
    else this.trigger(kind, kind === "secretive" ? { password: this.#cluster.password } : {});
  }

  #somethingRare(kind: keyof typeof RARE): void {
    if (kind === "untidy" || kind === "overdue") return void this.trigger(kind);
    const index = this.#used[kind]++;
    if (index >= SINGLE_USE) return;
    if (kind !== "onboard") return void this.trigger(`${kind}-${index}`);
    const { operator } = this.#cluster;
    const city = `city-${index}`;
    this.cities.push(city);
    const feed = { mdsUrl: operator.cityUrl(city), mdsToken: operator.token, historyDays: 1 };
    this.trigger("onboard-city", { city, operator: "acme", timezone: "UTC", ...feed });
  }

  /** Its past days fall due at once, in two pipelines that a third joins. */
  async #addRegion(): Promise<void> {
    const key = `region-${this.regions.length}`;
    this.regions.push(key);
    this.tasks +=
      (PAST_DAYS + 1) * REGIONAL.reduce((sum, name) => sum + tasksIn(name), 0) - CLOSED_DAYS.length;
    await this.#call("PUT", `/v1/partitions/region/${key}`, {});
  }

  /** One of the latest, so that what depends on it is often still running. */
  async #rerunOne(): Promise<void> {
    const back = Math.floor(this.#random.between(0, 4));
    const text = `select id from runs where pipeline in ('left', 'right') and state = 'succeeded' and generation = 1
      order by id desc limit 1 offset $1`;
    const [run] = await this.#cluster.sql.query<{ id: number }>(text, [back]).catch(() => []);
    if (!run || this.rerun.has(run.id)) return;
    this.rerun.add(run.id);
    await this.#call("POST", `/v1/runs/${run.id}/rerun`, {
      downstream: true,
      idempotencyKey: `rerun-${run.id}`,
    });
  }

  #track(work: Promise<unknown>): Promise<unknown> {
    const tracked = work
      .catch((error: Error) => this.problems.push(error.message))
      .finally(() => this.#inFlight.delete(tracked));
    this.#inFlight.set(tracked, performance.now());
    return tracked;
  }

  /** Tries one scheduler after another, ever more patiently. The first may still be working on it, which is the point. */
  async #call(method: string, path: string, body: object): Promise<{ id?: string }> {
    const { members, token } = this.#cluster;
    const deadline = performance.now() + 4 * MINUTE;
    for (
      let patience = 3 * SECOND;
      performance.now() < deadline;
      patience = Math.min(2 * patience, 20 * SECOND)
    ) {
      const urls = members.flatMap(({ url, options }) => (options.kind === "scheduler" && url) || []);
      const reply = await fetch(`${urls[this.#calls++ % urls.length]}${path}`, {
        method,
        headers: { authorization: `Bearer ${token}` },
        body: JSON.stringify(body),
        signal: AbortSignal.timeout(patience),
      })
        .then(async (response) => ({ status: response.status, text: await response.text() }))
        .catch(() => undefined);
      if (reply?.status === 200) return JSON.parse(reply.text);
      if (reply && reply.status !== 503)
        throw new Error(`${method} ${path} was answered ${reply.status}: ${reply.text}`);
      await sleep(patience / 10);
    }
    throw new Error(`${method} ${path} was never answered.`);
  }
}

/** Every slot from `first` up to `last`, as ISO times. */
export function slotsOf(first: Date, last: Date, step: number): string[] {
  const count = Math.floor((last.getTime() - first.getTime()) / step) + 1;
  return Array.from({ length: count }, (_, index) => new Date(first.getTime() + index * step).toISOString());
}
