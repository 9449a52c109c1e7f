// The address holds all that a page shows, so that any view can be linked to.
import { useEffect, useState } from "preact/hooks";

export type Query = Record<string, string | number | null | undefined>;

const ROOT = new URL(document.baseURI).pathname;

export interface Address {
  /** The path below /console, decoded. */
  parts: string[];
  query: Record<string, string | undefined>;
}

export function searchOf(query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  const search = new URLSearchParams(given.map(([key, value]) => [key, String(value)]));
  search.sort();
  return given.length > 0 ? `?${search.toString()}` : "";
}

export const href = (path: string, query: Query = {}): string => ROOT + path + searchOf(query);
export const runHref = (id: number, query?: Query): string => href(`runs/${id}`, query);
export const pipelineHref = (name: string, query?: Query): string =>
  href(`pipelines/${encodeURIComponent(name)}`, query);

function current(): Address {
  return {
    parts: location.pathname.slice(ROOT.length).split("/").filter(Boolean).map(decodeURIComponent),
    query: Object.fromEntries(new URLSearchParams(location.search)),
  };
}

function go(to: string, how: "pushState" | "replaceState" = "pushState"): void {
  history[how](null, "", to);
  dispatchEvent(new PopStateEvent("popstate"));
}

export function withQuery(changes: Query): string {
  return location.pathname + searchOf({ ...current().query, ...changes });
}

/** Changes what this page shows, without a step for the Back button. */
export function setQuery(changes: Query): void {
  go(withQuery(changes), "replaceState");
}

function followLink(event: MouseEvent): void {
  const link = (event.target as Element).closest("a");
  const plain = event.button === 0 && !event.metaKey && !event.ctrlKey && !event.shiftKey && !event.altKey;
  if (!link || !plain || link.target || link.hasAttribute("download")) return;
  if (!link.href.startsWith(location.origin + ROOT)) return;
  event.preventDefault();
  go(link.href);
}

export function useAddress(): Address {
  const [address, setAddress] = useState(current);
  useEffect(() => {
    const moved = (): void => setAddress(current());
    addEventListener("popstate", moved);
    addEventListener("click", followLink);
    return () => {
      removeEventListener("popstate", moved);
      removeEventListener("click", followLink);
    };
  }, []);
  return address;
}

/** Anything else, such as a `javascript:` address in a job's link, is no link. */
export const webUrl = (url: string | null): string | undefined =>
  url && /^https?:\/\//i.test(url) ? url : undefined;
