// Everyone who may look sees the same, so what one console reads is kept for all of them. One statement, however
// many consoles are open, says what has changed, and only what depends on that is read again.
import { SECOND } from "../../model/clock.ts";
import type { Pulse } from "../../operations/console/pulse.ts";

const PULSE_EVERY = 600;
/** For what changes with time alone, such as a forecast. */
const OLDEST = 30 * SECOND;
/** A slow read rests for this many times as long as it took, whatever changes. */
const REST = 3;

/** Everything depends on the catalog, the tallies and staleness, which need not be named. */
export type Topic = "always" | "audit" | "incidents" | `pipeline:${string}` | `run:${number}`;

interface Entry {
  /** A promise while it is being read. */
  value: unknown;
  topics: Set<string>;
  /** Nothing that it depends on had changed up to this pulse. */
  beat: number;
  begunAt: number;
  /** Infinite while it is being read. */
  restsUntil: number;
}

/** One read under way, which notes what it depends on. */
export interface Reading {
  watch(...topics: Topic[]): void;
  /** The value that is kept under the key, read afresh if it is out of date. */
  share<Value>(key: string, read: (reading: Reading) => Promise<Value>): Promise<Value>;
  /** The same with a value for each pipeline. `read` gets only those that are out of date, and keeps their order. */
  each<Value>(
    key: string,
    pipelines: string[],
    read: (names: string[]) => Promise<Value[]>,
  ): Promise<Value[]>;
}

type PulseReader = (before: Pulse | undefined, watchedRuns: number[]) => Promise<Pulse>;

export class Live {
  readonly #readPulse: PulseReader;
  readonly #entries = new Map<string, Entry>();
  readonly #watchedRuns = new Map<number, number>();
  /** Oldest first. Null topics: everything. */
  #changes: { beat: number; at: number; topics: string[] | null }[] = [];
  #beat = 0;
  #pulse: Pulse | undefined;
  #pulsing: Promise<void> | undefined;
  #pulsedAt = -Infinity;
  #tidying: NodeJS.Timeout | undefined;

  constructor(readPulse: PulseReader) {
    this.#readPulse = readPulse;
  }

  /** For one request. */
  async begin(): Promise<Reading> {
    if (performance.now() - this.#pulsedAt >= PULSE_EVERY)
      await (this.#pulsing ??= this.#takePulse().finally(() => (this.#pulsing = undefined)));
    this.#tidying ??= setTimeout(() => this.#tidy(), OLDEST).unref();
    return this.#readingFor(this.#newEntry([]));
  }

  async #takePulse(): Promise<void> {
    const [before, at] = [this.#pulse, performance.now()];
    const pulse = (this.#pulse = await this.#readPulse(before, [...this.#watchedRuns.keys()]));
    const topics = [
      "always",
      ...(pulse.audit === before?.audit ? [] : ["audit"]),
      ...(pulse.incidents === before?.incidents ? [] : ["incidents"]),
      ...pulse.pipelines.map((name) => `pipeline:${name}`),
      ...pulse.runIds.map((id) => `run:${id}`),
    ];
    this.#changes.push({ beat: ++this.#beat, at, topics: pulse.general === before?.general ? topics : null });
    this.#pulsedAt = at;
  }

  /** Once the last console has closed, nothing is left. */
  #tidy(): void {
    const expired = performance.now() - OLDEST;
    for (const [key, { begunAt }] of this.#entries) if (begunAt < expired) this.#entries.delete(key);
    for (const [id, at] of this.#watchedRuns) if (at < expired) this.#watchedRuns.delete(id);
    this.#changes = this.#changes.filter(({ at }) => at >= expired - OLDEST);
    this.#tidying = this.#entries.size > 0 ? this.#tidying!.refresh() : undefined;
  }

  #newEntry(topics: string[]): Entry {
    const begunAt = performance.now();
    return {
      value: undefined,
      topics: new Set(topics),
      beat: this.#beat,
      begunAt,
      restsUntil: Infinity,
    };
  }

  #usable(key: string, now = performance.now()): Entry | undefined {
    const entry = this.#entries.get(key);
    if (!entry || entry.restsUntil === Infinity) return entry;
    if (now - entry.begunAt > OLDEST) return undefined;
    const since = this.#changes.slice(Math.max(0, this.#changes.length - (this.#beat - entry.beat)));
    if (since.some(({ topics }) => topics?.some((topic) => entry.topics.has(topic)) ?? true))
      return now < entry.restsUntil ? entry : undefined;
    entry.beat = this.#beat;
    return entry;
  }

  #keep(key: string, entry: Entry, value: Promise<unknown>): Entry {
    entry.value = value;
    this.#entries.set(key, entry);
    value.then(
      (result) => {
        entry.value = result;
        entry.restsUntil = performance.now() + REST * (performance.now() - entry.begunAt);
      },
      () => this.#entries.delete(key),
    );
    return entry;
  }

  #readingFor(outer: Entry): Reading {
    const use = async <Value>(entries: Entry[]): Promise<Value[]> => {
      await Promise.all(entries.map(({ value }) => value).filter((value) => value instanceof Promise));
      for (const { topics, beat } of entries) {
        for (const topic of topics) outer.topics.add(topic);
        outer.beat = Math.min(outer.beat, beat);
      }
      return entries.map(({ value }) => value as Value);
    };
    return {
      watch: (...topics) => {
        for (const topic of topics) {
          outer.topics.add(topic);
          if (topic.startsWith("run:")) this.#watchedRuns.set(Number(topic.slice(4)), performance.now());
        }
      },
      share: async <Value>(key: string, read: (reading: Reading) => Promise<Value>) => {
        const fresh = this.#newEntry([]);
        const entry = this.#usable(key) ?? this.#keep(key, fresh, read(this.#readingFor(fresh)));
        return (await use<Value>([entry]))[0]!;
      },
      each: <Value>(key: string, pipelines: string[], read: (names: string[]) => Promise<Value[]>) => {
        const now = performance.now();
        const known = pipelines.map((name) => this.#usable(`${key} ${name}`, now));
        const missing = pipelines.filter((_, index) => !known[index]);
        const batch = missing.length > 0 ? read(missing) : undefined;
        let next = 0;
        const entries = pipelines.map((name, index) => {
          if (known[index]) return known[index];
          const place = next++;
          const value = batch!.then((values) => values[place]);
          return this.#keep(`${key} ${name}`, this.#newEntry([`pipeline:${name}`]), value);
        });
        return use<Value>(entries);
      },
    };
  }
}
