import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { isDate } from "../../src/model/calendar/dates.ts";
import { type Counts, stateOf } from "../../src/model/console.ts";
import { pipelineHref, runHref, setQuery } from "../lib/address.ts";
import { useView } from "../lib/api.ts";
import { clock, countsText, longDate, stateWord, took } from "../lib/words.ts";
import { Badge, Empty, Mark, Pending } from "../parts/basics.tsx";
import { Panel } from "../parts/panel.tsx";
import { Rerun } from "../parts/rerun.tsx";

export function cellClass(counts: Counts): string {
  const state = stateOf(counts);
  if (state !== "succeeded") return `cell is-${state}`;
  return `cell is-${counts.stale ? "stale" : counts.late ? "late" : state}`;
}

interface Props {
  pipeline: string;
  date: string;
  partition: string | undefined;
  hour: string | undefined;
}

/** One cell of the grid, opened into its hours and its runs. */
export function DayPanel({ pipeline, date, partition, hour }: Props): JSX.Element {
  const { data, error } = useView("day", {
    pipeline,
    date,
    partition,
    hour: hour ? Number(hour) : undefined,
  });
  const [ticked, tick] = useState<number[]>();
  const runs = data?.runs ?? [];
  const runIds =
    ticked ?? runs.filter(({ state }) => runs.length === 1 || state === "failed").map(({ id }) => id);
  return (
    <Panel
      title={<a href={pipelineHref(pipeline, { partition })}>{pipeline}</a>}
      note={[isDate(date) && longDate(date), data?.zone].filter(Boolean).join(" · ")}
      onClose={() => setQuery({ cell: null, hour: null })}
    >
      <div class="body">
        {!data && <Pending error={error} />}
        {data && data.hours.length > 1 && (
          <div class="hours" role="group" aria-label="Hours">
            {data.hours.map(({ at, counts }) => (
              <label key={at}>
                <button
                  class={cellClass(counts)}
                  title={countsText(counts)}
                  aria-label={`${clock(at, data.zone)}: ${countsText(counts)}`}
                  aria-pressed={hour === String(at)}
                  onClick={() => {
                    tick(undefined);
                    setQuery({ hour: hour === String(at) ? null : at });
                  }}
                />
                {clock(at, data.zone)}
              </label>
            ))}
          </div>
        )}
        {data && runs.length === 0 && <Empty title="No run on this day" />}
        <ul class="list">
          {runs.map((run) => (
            <li key={run.id}>
              <input
                type="checkbox"
                aria-label={`Select ${run.label}`}
                checked={runIds.includes(run.id)}
                onChange={() =>
                  tick(runIds.includes(run.id) ? runIds.filter((id) => id !== run.id) : [...runIds, run.id])
                }
              />
              <Mark state={run.state} />
              <a class="grow" href={runHref(run.id)}>
                {run.label}
              </a>
              {run.stale && <Badge state="stale" />}
              {run.late && <Badge state="late" />}
              <small>{run.state === "succeeded" ? took(run) : stateWord(run.state)}</small>
              {run.reason && <p class="reason">{run.reason}</p>}
            </li>
          ))}
        </ul>
        {data?.more && <p class="legend">These are the first {runs.length}, those in trouble first.</p>}
      </div>
      {runIds.length > 0 && (
        <footer>
          <b>{runIds.length} selected</b>
          <Rerun selection={{ runIds, days: [] }} />
        </footer>
      )}
    </Panel>
  );
}
