import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { addDays } from "../../src/model/calendar/dates.ts";
import type { Filters } from "../../src/model/console.ts";
import { type Address, setQuery } from "../lib/address.ts";
import { useView } from "../lib/api.ts";
import { useSession } from "../lib/session.ts";
import { capital } from "../lib/words.ts";

export function filtersOf({ q, team, tag, project, partition, show }: Address["query"]): Filters {
  return { q, team, tag, project, partition, show };
}

/** Keeps its text in the address as `q`. The key "/" leads to it. */
export function Search({ value = "", label }: { value: string | undefined; label: string }): JSX.Element {
  const [typed, setTyped] = useState(value);
  useEffect(() => setTyped(value), [value]);
  useEffect(() => {
    const timer = setTimeout(() => typed !== value && setQuery({ q: typed }), 150);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <input
      type="search"
      maxLength={200}
      aria-label={label}
      placeholder={label}
      value={typed}
      onInput={(event) => setTyped(event.currentTarget.value)}
    />
  );
}

export function FilterBar({ filters }: { filters: Filters }): JSX.Element {
  const { data: choices } = useView("choices", {});
  const { partitionWord } = useSession();
  return (
    <>
      <Search value={filters.q} label="Search pipelines" />
      {(["team", "tag", "project", "partition"] as const).map((key) => {
        const [word, chosen] = [key === "partition" ? partitionWord : key, filters[key]];
        const names = [...new Set([...(choices?.[key] ?? []), ...(chosen ? [chosen] : [])])];
        if (!chosen && names.length <= (key === "project" ? 1 : 0)) return null;
        return (
          <select
            key={key}
            aria-label={capital(word)}
            class={chosen && "chosen"}
            value={chosen ?? ""}
            onChange={(event) => setQuery({ [key]: event.currentTarget.value })}
          >
            <option value="">All {word}s</option>
            {names.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        );
      })}
    </>
  );
}

export function DatePicker({ date, step = 1 }: { date: string; step?: number }): JSX.Element {
  return (
    <div class="dates">
      <button aria-label="Earlier" onClick={() => setQuery({ date: addDays(date, -step) })}>
        ‹
      </button>
      <input
        type="date"
        aria-label="Date"
        value={date}
        onChange={(event) => setQuery({ date: event.currentTarget.value })}
      />
      <button aria-label="Later" onClick={() => setQuery({ date: addDays(date, step) })}>
        ›
      </button>
    </div>
  );
}
