import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { addDays, isDate } from "../../src/model/calendar/dates.ts";
import { type Filters, FLAGS } from "../../src/model/console.ts";
import { type Address, setQuery } from "../lib/address.ts";
import { useView } from "../lib/api.ts";
import { capital, count, countsText, dateText, plural, stateWord } from "../lib/words.ts";
import { useSize } from "../lib/zoom.ts";
import { Card, Empty, Heading, Legend, Pending } from "../parts/basics.tsx";
import { DatePicker, FilterBar, filtersOf } from "../parts/filters.tsx";
import { LongList } from "../parts/long-list.tsx";
import { Name } from "../parts/name.tsx";
import { Rerun } from "../parts/rerun.tsx";
import { cellClass, DayPanel } from "./day.tsx";
import { Incidents } from "./incidents.tsx";

interface BlockProps {
  filters: Filters;
  dates: string[];
  from: number;
  /** Cells are named as `pipeline date`. */
  open: string | undefined;
  selected: Set<string>;
  onCell: (cell: string, event: MouseEvent) => void;
}

function Rows({ filters, dates, from, open, selected, onCell }: BlockProps): JSX.Element {
  const { data = [], behind } = useView("grid", { ...filters, to: dates.at(-1)!, days: dates.length, from });
  const labels = dates.map((date) => dateText(date));
  return (
    <div inert={behind}>
      {data.map((row) => (
        <div class="row" key={row.name}>
          <Name row={row} partition={filters.partition} />
          <div class="cells">
            {row.cells.slice(0, dates.length).map((counts, index) => {
              const cell = `${row.name} ${dates[index]}`;
              const text = `${row.name}, ${labels[index]}: ${countsText(counts)}`;
              return (
                <button
                  key={index}
                  class={cellClass(counts)}
                  tabIndex={index === dates.length - 1 ? 0 : -1}
                  title={text}
                  aria-label={text}
                  aria-pressed={selected.has(cell) || cell === open}
                  onClick={(event) => onCell(cell, event)}
                />
              );
            })}
          </div>
        </div>
      ))}
    </div>
  );
}

const MOVES: Record<string, [rows: number, days: number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

function moveFocus(event: KeyboardEvent): void {
  const [move, cell] = [MOVES[event.key], event.target as HTMLElement];
  if (!move || !cell.matches(".cell")) return;
  event.preventDefault();
  const rows = [...(event.currentTarget as HTMLElement).querySelectorAll(".cells")];
  const row = rows[rows.indexOf(cell.parentElement!) + move[0]];
  (
    row?.children[[...cell.parentElement!.children].indexOf(cell) + move[1]] as HTMLElement | undefined
  )?.focus();
}

export function Overview({ query }: Address): JSX.Element {
  const filters = filtersOf(query);
  const { data, error } = useView("overview", filters);
  const page = useRef<HTMLDivElement>(null);
  const { width } = useSize(page);
  const [selecting, setSelecting] = useState(false);
  const [selected, select] = useState(new Set<string>());

  const days = width >= 1050 ? 30 : width >= 640 ? 14 : 7;
  const last = query.date && isDate(query.date) ? query.date : data?.today;
  const dates = last ? Array.from({ length: days }, (_, index) => addDays(last, index + 1 - days)) : [];
  const toggle = (item: string): void =>
    select(new Set(selected.has(item) ? [...selected].filter((one) => one !== item) : [...selected, item]));
  const onCell = (cell: string, { shiftKey, ctrlKey, metaKey }: MouseEvent): void =>
    selecting || shiftKey || ctrlKey || metaKey ? toggle(cell) : setQuery({ cell, hour: null });
  const cells = [...selected].map((cell) => cell.split(" ") as [string, string]);
  const [pipeline, date] = query.cell?.split(" ") ?? [];

  return (
    <div class="page" ref={page}>
      <Heading title="Overview" note={data && plural(data.all, "pipeline")}>
        <FilterBar filters={filters} />
      </Heading>
      {!data && <Pending error={error} />}
      {data && (
        <>
          <div class="tiles">
            {FLAGS.map((flag) => (
              <button
                key={flag}
                class={`tile is-${flag} ${data.flags[flag] === 0 ? "zero" : ""}`}
                aria-pressed={filters.show === flag}
                onClick={() => setQuery({ show: filters.show === flag ? null : flag })}
              >
                <span>
                  <i /> {capital(stateWord(flag))}
                </span>
                <b>{count(data.flags[flag])}</b>
              </button>
            ))}
          </div>
          <Incidents incidents={data.incidents} />
          <Card
            title={`${dateText(dates[0]!)} to ${dateText(last!)}`}
            tools={
              <>
                <button aria-pressed={selecting} onClick={() => setSelecting(!selecting)}>
                  Select
                </button>
                <DatePicker date={last!} step={days} />
              </>
            }
          >
            {data.total === 0 ? (
              <Empty
                title={Object.values(filters).some(Boolean) ? "No pipeline matches" : "No pipelines yet"}
              >
                {Object.values(filters).some(Boolean)
                  ? "Try fewer filters, or other words."
                  : "Add one to the project's pipelines folder, or deploy a project."}
              </Empty>
            ) : (
              <div class="grid" onKeyDown={moveFocus}>
                <div class="row head">
                  <div class="name">Pipeline</div>
                  <div class="days" aria-hidden="true">
                    {dates.map((day) => (
                      <span key={day} class={day === data.today ? "today" : ""}>
                        <small>{dateText(day, { weekday: "narrow" })}</small>
                        {Number(day.slice(8))}
                      </span>
                    ))}
                  </div>
                </div>
                <LongList rows={data.total}>
                  {(from) => <Rows {...{ filters, dates, from, selected, onCell }} open={query.cell} />}
                </LongList>
              </div>
            )}
            <Legend
              states={[
                "succeeded",
                "failed",
                "blocked",
                "running",
                "waiting",
                "late",
                "stale",
                "paused",
                "scheduled",
              ]}
            />
          </Card>
        </>
      )}
      {pipeline && date && (
        <DayPanel key={query.cell} {...{ pipeline, date }} partition={filters.partition} hour={query.hour} />
      )}
      {(selected.size > 0 || selecting) && (
        <div class="selection" role="region" aria-label="Selection">
          <b>
            {selected.size > 0 ? `${plural(selected.size, "cell")} selected` : "Choose the cells to rerun"}
          </b>
          <button
            onClick={() => {
              select(new Set());
              setSelecting(false);
            }}
          >
            Clear
          </button>
          {selected.size > 0 && (
            <Rerun
              selection={{
                runIds: [],
                days: cells.map(([name, day]) => ({
                  pipeline: name,
                  date: day,
                  partition: filters.partition,
                })),
              }}
            />
          )}
        </div>
      )}
    </div>
  );
}
