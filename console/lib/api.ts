import { useEffect, useState } from "preact/hooks";
import type { Views } from "../../src/model/console.ts";
import { type Query, searchOf } from "./address.ts";

const POLL_EVERY = 800;

export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** A POST if it has a body. */
export async function call<Reply>(path: string, body?: object): Promise<Reply> {
  const post = {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`api/${path}`, { ...(body && post), signal: AbortSignal.timeout(30_000) });
  const reply = await response.json().catch(() => undefined);
  if (response.ok) return reply as Reply;
  throw new ApiError(response.status, reply?.error?.message ?? `Signalbox answered ${response.status}.`);
}

interface Answer<Data> {
  tag?: string;
  data?: Data;
  error?: { message: string };
}

interface Watched {
  answer: Answer<unknown>;
  listeners: Set<() => void>;
}

export type Connection = "live" | "away" | "signed-out";

const watched = new Map<string, Watched>();
let timer: number | undefined;
let serverTime = Date.now();
let onConnection: (connection: Connection) => void = () => {};

/** The server's time at the last answer. A browser's own clock may be wrong. */
export const now = (): number => serverTime;

export function setNow(time: number): void {
  serverTime = time;
}

export function watchConnection(listener: typeof onConnection): void {
  onConnection = listener;
}

function pollIn(milliseconds: number): void {
  clearTimeout(timer);
  timer = window.setTimeout(() => void poll(), milliseconds);
}

const asking = new Set<Watched>();

/** One request for all that the page shows, whose answer leaves out what has not changed. */
async function poll(): Promise<void> {
  const views = [...watched].filter(([, view]) => !asking.has(view) && !(document.hidden && view.answer.tag));
  if (views.length === 0) return pollIn(POLL_EVERY);
  for (const [, view] of views) asking.add(view);
  let wait = POLL_EVERY;
  try {
    const reply = await call<{ now: number; answers: (Answer<unknown> | null)[] }>("read", {
      views: views.map(([address, { answer }]) => [address, answer.tag ?? ""]),
    });
    serverTime = reply.now;
    onConnection("live");
    for (const [index, [, view]] of views.entries()) {
      const answer = reply.answers[index];
      if (!answer) continue;
      view.answer = answer;
      for (const listener of view.listeners) listener();
    }
  } catch (error) {
    onConnection(error instanceof ApiError && error.status === 401 ? "signed-out" : "away");
    wait = 3000;
  }
  for (const [, view] of views) asking.delete(view);
  const unasked = [...watched.values()].some((view) => !view.answer.tag && !asking.has(view));
  pollIn(unasked && wait === POLL_EVERY ? 0 : wait);
}

/** A view, kept up to date. While a new query loads, the answer to the last one stays, and `behind` says so. */
export function useView<Name extends keyof Views>(
  name: Name,
  query: Views[Name][0] | undefined,
): { data: Views[Name][1] | undefined; error: string | undefined; behind: boolean } {
  const address = query && name + searchOf(query as Query);
  const [shown, show] = useState<Answer<Views[Name][1]> & { address?: string }>({});
  useEffect(() => {
    if (!address) return show({});
    const view = watched.get(address) ?? { answer: {}, listeners: new Set() };
    const listener = (): void => show({ ...(view.answer as Answer<Views[Name][1]>), address });
    watched.set(address, view);
    view.listeners.add(listener);
    if (view.answer.tag) listener();
    else pollIn(0);
    return () => {
      view.listeners.delete(listener);
      if (view.listeners.size === 0) watched.delete(address);
    };
  }, [address]);
  return { data: shown.data, error: shown.error?.message, behind: shown.address !== address };
}

/** Draws the caller again each second, for what is told from the present time. */
export function useNow(): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const ticking = setInterval(() => tick(serverTime), 1000);
    return () => clearInterval(ticking);
  }, []);
  return serverTime;
}
