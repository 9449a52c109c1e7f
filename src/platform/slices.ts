// Long work in slices, between which the process can serve everything else.
import { setTimeout as sleep } from "node:timers/promises";

const SLICE = 4;
const ROWS_IN_PAGE = 500;

/** Runs work that yields wherever it can take a break. It never waits if it is over within a few milliseconds. */
export async function runInSlices<Result>(work: Iterator<unknown, Result>): Promise<Result> {
  for (let began = performance.now(); ;) {
    const step = work.next();
    if (step.done) return step.value;
    if (performance.now() - began < SLICE) continue;
    // A timer, since what waits needs several turns of the event loop, and `setImmediate` would give it one.
    await sleep(1);
    began = performance.now();
  }
}

export function eachInSlices<Item>(
  items: Iterable<Item>,
  visit: (item: Item, index: number) => unknown,
): Promise<void> {
  function* visits(): Iterator<unknown, void> {
    let index = 0;
    for (const item of items) yield visit(item, index++);
  }
  return runInSlices(visits());
}

export async function mapInSlices<From, To>(
  items: Iterable<From>,
  convert: (item: From, index: number) => To,
): Promise<To[]> {
  const converted: To[] = [];
  await eachInSlices(items, (item, index) => converted.push(convert(item, index)));
  return converted;
}

export function* pagesOf<Item>(items: readonly Item[]): Iterable<Item[]> {
  for (let from = 0; from < items.length; from += ROWS_IN_PAGE) yield items.slice(from, from + ROWS_IN_PAGE);
}

/** One statement for each page of the items, so that no reply takes long to read. */
export async function inPages<Item, Row>(
  items: readonly Item[],
  load: (page: Item[]) => Promise<Row[]>,
): Promise<Row[]> {
  const rows: Row[] = [];
  for (const page of pagesOf(items)) for (const row of await load(page)) rows.push(row);
  return rows;
}
