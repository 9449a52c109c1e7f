import type { JSX } from "preact";
import { isDate } from "../../src/model/calendar/dates.ts";
import { type Bar, type Lane, stateOf, type Stretch, type Views } from "../../src/model/console.ts";
import { type Address, runHref, setQuery } from "../lib/address.ts";
import { now, useNow, useView } from "../lib/api.ts";
import { clock, count, countsText, dateAt, longDate, moment, stateWord, took, ZONE } from "../lib/words.ts";
import { Badge, Card, Empty, Heading, Legend, Mark, Pending } from "../parts/basics.tsx";
import { DatePicker, FilterBar, filtersOf } from "../parts/filters.tsx";
import { LongList } from "../parts/long-list.tsx";
import { Name } from "../parts/name.tsx";
import { Axis, placed } from "../parts/timeline.tsx";

const HALF_HOUR = 30 * 60_000;
/** With more runs in a lane than this, one that succeeded is drawn too small to carry its sign. */
const MOST_SIGNED = 8;

function barText(bar: Bar): string {
  return [
    `${bar.pipeline} (${bar.label}): ${stateWord(bar.state)}${bar.late ? ", late" : ""}`,
    bar.startedAt && `started ${clock(bar.startedAt)}, ${took(bar)}`,
    bar.forecast && `should end ${clock(bar.forecast[1])}`,
    bar.deadline && `due ${clock(bar.deadline)}`,
    bar.reason,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** When it worked or, until it starts, how long it has waited. */
function stretchOf({ state, at, startedAt, finishedAt, forecast }: Bar): Stretch {
  if (startedAt) return [startedAt, finishedAt ?? now()];
  if (state === "scheduled") return forecast ?? [at, at];
  return [at, finishedAt ? at : Math.max(at, now())];
}

function Track({ lane, axis }: { lane: Lane; axis: Stretch }): JSX.Element {
  const within = (time: number | null): time is number => time !== null && time >= axis[0] && time < axis[1];
  const at = (time: number): { left: string } => placed([time, time], axis);
  const crowded = lane.bars.length > MOST_SIGNED;
  return (
    <div class="track">
      {lane.expected.map((stretch) => (
        <span class="expected" style={placed(stretch, axis)} />
      ))}
      {lane.buckets.map(({ at: from, counts }) => (
        <span
          class={`bar is-${stateOf(counts)} ${stateOf(counts) === "succeeded" ? "slim" : ""}`}
          style={placed([from, from + HALF_HOUR * 0.85], axis)}
          title={`${clock(from)}: ${countsText(counts)}`}
        />
      ))}
      {lane.bars.map((bar) => {
        const state = bar.state === "succeeded" && bar.late ? "late" : bar.state;
        return (
          <>
            {bar.forecast && bar.state !== "scheduled" && within(bar.forecast[0]) && (
              <span class="forecast" style={placed(bar.forecast, axis)} />
            )}
            <a
              class={`bar is-${state} ${crowded && state === "succeeded" ? "slim" : ""}`}
              style={placed(stretchOf(bar), axis)}
              href={runHref(bar.id)}
              tabIndex={crowded && state === "succeeded" ? -1 : 0}
              title={barText(bar)}
              aria-label={barText(bar)}
            />
            {within(bar.deadline) && (
              <button
                class={`deadline ${bar.late ? "missed" : ""}`}
                style={at(bar.deadline)}
                title={`Due ${clock(bar.deadline)}${bar.late ? ", missed" : ""}. Show its critical path`}
                onClick={() => {
                  setQuery({ path: bar.id });
                  document.querySelector("main")!.scrollTo(0, 0);
                }}
              />
            )}
          </>
        );
      })}
      {within(now()) && <span class="now" style={at(now())} />}
    </div>
  );
}

function Lanes({ asked, axis }: { asked: Views["lanes"][0]; axis: Stretch }): JSX.Element {
  const { data = [] } = useView("lanes", asked);
  return (
    <>
      {data.map((lane) => (
        <div class="row" key={lane.name}>
          <Name row={lane} partition={asked.partition} />
          <Track lane={lane} axis={axis} />
        </div>
      ))}
    </>
  );
}

function CriticalPath({ run }: { run: number }): JSX.Element | null {
  const { data: path } = useView("path", { run });
  const last = path?.at(-1);
  if (!path || !last) return null;
  const times = path.flatMap((bar) => [
    bar.startedAt ?? bar.at,
    bar.finishedAt,
    bar.forecast?.[1],
    bar.deadline,
  ]);
  const known = times.filter((time) => typeof time === "number");
  const from = Math.floor(Math.min(...known) / HALF_HOUR) * HALF_HOUR;
  const axis: Stretch = [
    from,
    from + Math.ceil(((Math.max(...known) + 1 - from) * 1.02) / (4 * HALF_HOUR)) * 4 * HALF_HOUR,
  ];
  const end = last.finishedAt ?? last.forecast?.[1];
  const stuck = path.some(({ state }) => state === "failed" || state === "blocked");
  const verdict = last.late
    ? "Missed"
    : stuck
      ? "Held up"
      : end && last.deadline && end > last.deadline
        ? "At risk"
        : "";
  return (
    <Card
      class="timeline"
      title={`Critical path to ${last.pipeline}`}
      tools={
        <>
          <span class="muted">
            {[
              last.deadline && `Due ${moment(last.deadline)}`,
              last.forecast && `should end ${clock(last.forecast[1])}`,
            ]
              .filter(Boolean)
              .join(" · ")}
          </span>
          {verdict ? (
            <Badge state={last.late ? "late" : "at_risk"}>{verdict}</Badge>
          ) : (
            end && <Badge state="succeeded">{last.finishedAt ? "Met" : "On track"}</Badge>
          )}
        </>
      }
    >
      <Axis axis={axis} ticks={4} text={moment}>
        Run
      </Axis>
      {path.map((bar) => (
        <div class="row" key={bar.id}>
          <div class="name">
            <Mark state={bar.state} />
            <a href={runHref(bar.id)}>{bar.pipeline}</a>
            <small>{bar.label}</small>
          </div>
          <Track lane={{ bars: [bar], expected: [], buckets: [] }} axis={axis} />
        </div>
      ))}
    </Card>
  );
}

export function Today({ query }: Address): JSX.Element {
  const today = dateAt(useNow());
  const date = query.date && isDate(query.date) ? query.date : today;
  const filters = filtersOf(query);
  const asked = { ...filters, date, zone: ZONE };
  const { data, error } = useView("today", asked);
  const { succeeded = 0, failed = 0, running = 0, blocked = 0, waiting = 0, queued = 0 } = data?.counts ?? {};
  const tiles = [
    ["succeeded", "Succeeded", succeeded],
    ["failed", "Failed", failed],
    ["running", "Running", running],
    ["waiting", "Waiting", blocked + waiting + queued],
    ["scheduled", "To come", data?.toCome ?? 0],
  ] as const;
  const path = Number(query.path) || data?.pressing;
  return (
    <div class="page">
      <Heading
        title={date === today ? "Today" : longDate(date)}
        note={`${date === today ? `${longDate(date)} · ` : ""}Times are in ${ZONE}`}
      >
        <FilterBar filters={filters} />
      </Heading>
      {!data && <Pending error={error} />}
      {data && (
        <>
          <div class="tiles">
            {tiles.map(([state, word, runs]) => (
              <div key={state} class={`tile is-${state} ${runs === 0 ? "zero" : ""}`}>
                <span>
                  <i /> {word}
                </span>
                <b>{count(runs)}</b>
              </div>
            ))}
          </div>
          {path ? <CriticalPath run={path} /> : null}
          <Card class="timeline" title="Expected against actual" tools={<DatePicker date={date} />}>
            {data.total === 0 ? (
              <Empty title="Nothing is planned for this day, and nothing ran" />
            ) : (
              <>
                <Axis axis={data.day} ticks={8} text={clock}>
                  Pipeline
                </Axis>
                <LongList rows={data.total}>
                  {(from) => <Lanes asked={{ ...asked, from }} axis={data.day} />}
                </LongList>
              </>
            )}
            <Legend states={["succeeded", "failed", "blocked", "running", "late"]}>
              {["Expected", "Forecast", "Deadline", "Now"].map((word) => (
                <span key={word}>
                  <span class={word.toLowerCase()} /> {word}
                </span>
              ))}
            </Legend>
          </Card>
        </>
      )}
    </div>
  );
}
