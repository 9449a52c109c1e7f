import { createHash } from "node:crypto";
import { crc32 } from "node:zlib";

/** An uncertain time or length, as Monte Carlo samples: its value in each of the same few equally likely futures. */
export type Draws = readonly number[];

/** Odd, so that one future is the middle one. */
const FUTURES = 99;
const SHUFFLES = 509;

const PLACES = Array.from({ length: FUTURES }, (_, place) => place);

export const certain = (value: number): Draws => PLACES.map(() => value);

export const NOTHING = certain(0);

/** One value for each future, from the share of futures that come before it. */
export function drawn(valueAt: (share: number) => number): Draws {
  return PLACES.map((place) => valueAt((place + 0.5) / FUTURES));
}

export function sum(one: Draws, other: Draws): Draws {
  if (one === NOTHING || other === NOTHING) return one === NOTHING ? other : one;
  return one.map((value, future) => value + other[future]!);
}

export function latest(one: Draws, other: Draws): Draws {
  return one.map((value, future) => Math.max(value, other[future]!));
}

export function lastOf(lengths: Draws[]): Draws {
  return lengths.length === 0 ? NOTHING : lengths.reduce(latest);
}

export function likeliest(draws: Draws): number {
  return new Float64Array(draws).sort()[(FUTURES - 1) / 2]!;
}

export function chanceAfter(draws: Draws, time: number): number {
  return draws.filter((value) => value > time).length / FUTURES;
}

const orders: number[][] = [];

function orderOf(seed: number): number[] {
  const keys = createHash("shake256", { outputLength: 2 * FUTURES })
    .update(String(seed))
    .digest();
  return PLACES.toSorted((a, b) => keys.readUInt16BE(2 * a) - keys.readUInt16BE(2 * b));
}

/** Reorders the draws, so that different work is independent. Seeded by name, so replicas and later checks agree. */
export function shuffled(draws: Draws, name: string): Draws {
  if (draws === NOTHING) return draws;
  const seed = crc32(name) % SHUFFLES;
  return (orders[seed] ??= orderOf(seed)).map((place) => draws[place]!);
}
