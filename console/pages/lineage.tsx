import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { isDate } from "../../src/model/calendar/dates.ts";
import { groupedBy } from "../../src/model/group-by.ts";
import { type Address, href, pipelineHref, setQuery } from "../lib/address.ts";
import { now, useView } from "../lib/api.ts";
import { capital, count, dateAt, dateText, plural, stateWord } from "../lib/words.ts";
import { Empty, Heading, Mark, Pending } from "../parts/basics.tsx";
import { DatePicker, Search } from "../parts/filters.tsx";
import { Graph, type Shown } from "../parts/graph.tsx";
import { Panel } from "../parts/panel.tsx";

const MOST_LISTED = 100;

/** Nearest first. */
function reached(start: string, step: (name: string) => string[]): string[] {
  const found = new Set([start]);
  for (const name of found) for (const next of step(name)) found.add(next);
  return [...found].slice(1);
}

function Names({ title, nodes }: { title: string; nodes: Shown[] }): JSX.Element {
  return (
    <>
      <h3>
        {title} <span class="muted">{count(nodes.length)}</span>
      </h3>
      <ul class="list">
        {nodes.slice(0, MOST_LISTED).map(({ name, state }) => (
          <li key={name}>
            <Mark state={state} />
            <button class="plain grow" onClick={() => setQuery({ pipeline: name, q: null })}>
              {name}
            </button>
            <small>{stateWord(state)}</small>
          </li>
        ))}
      </ul>
    </>
  );
}

export function Lineage({ query }: Address): JSX.Element {
  const date = query.date && isDate(query.date) ? query.date : dateAt(now());
  const { data: graph, error } = useView("lineage", {});
  const { data: day } = useView("states", { date });
  const nodes = useMemo(() => {
    const states = day?.revision === graph?.revision ? day?.states : undefined;
    const shown = graph?.nodes.map(({ name, team, needs }, index): [string, Shown] => {
      const state = states?.[index] ?? "none";
      const note = [states && capital(stateWord(state)), team].filter(Boolean).join(" · ");
      return [name, { name, label: name, needs, state, note }];
    });
    return new Map(shown);
  }, [graph, day]);
  const chosen = nodes.get(query.pipeline ?? "");
  const { reads, feeds, lit } = useMemo(() => {
    if (!chosen) return { reads: [], feeds: [] };
    const edges = [...nodes.values()].flatMap(({ name, needs }) => needs.map((need) => ({ name, need })));
    const children = groupedBy(edges, ({ need }) => need);
    const above = reached(chosen.name, (name) => nodes.get(name)!.needs);
    const below = reached(chosen.name, (name) => children.get(name)?.map((edge) => edge.name) ?? []);
    return { reads: above, feeds: below, lit: new Set([chosen.name, ...above, ...below]) };
  }, [graph, chosen?.name]);
  const drawn = useMemo(() => {
    if (!lit || !query.only) return [...nodes.values()];
    const related = [...nodes.values()].filter(({ name }) => lit.has(name));
    return related.map((node) => ({ ...node, needs: node.needs.filter((need) => lit.has(need)) }));
  }, [nodes, lit, query.only]);
  const named = (names: string[]): Shown[] => names.map((name) => nodes.get(name)!);
  const sought = query.q?.trim().toLowerCase();

  return (
    <div class="page full">
      <Heading
        title="Lineage"
        note={graph && `${plural(nodes.size, "pipeline")}, as they stand for ${dateText(date)}`}
      >
        <Search value={query.q} label="Find a pipeline" />
        <DatePicker date={date} />
      </Heading>
      {!graph && <Pending error={error} />}
      {graph && (
        <div class="card split">
          {nodes.size === 0 ? (
            <Empty title="No pipelines yet" />
          ) : (
            <Graph
              whole
              label="Pipelines, each to the right of those that it reads"
              nodes={drawn}
              lit={lit}
              chosen={chosen?.name}
              onChoose={(name) => setQuery({ pipeline: name === chosen?.name ? null : name, q: null })}
            />
          )}
          {sought ? (
            <aside class="panel">
              <div class="body">
                <Names
                  title="Matches"
                  nodes={[...nodes.values()].filter(({ name }) => name.includes(sought))}
                />
              </div>
            </aside>
          ) : (
            chosen && (
              <Panel
                title={<a href={pipelineHref(chosen.name)}>{chosen.name}</a>}
                note={chosen.note}
                onClose={() => setQuery({ pipeline: null, only: null })}
              >
                <div class="body">
                  <Names title="Reads" nodes={named(reads)} />
                  <Names title="Feeds" nodes={named(feeds)} />
                </div>
                <footer>
                  <button
                    aria-pressed={Boolean(query.only)}
                    onClick={() => setQuery({ only: query.only ? null : 1 })}
                  >
                    Only these
                  </button>
                  <a class="button" href={href("", { date, cell: `${chosen.name} ${date}` })}>
                    Runs of {dateText(date)}
                  </a>
                </footer>
              </Panel>
            )
          )}
        </div>
      )}
    </div>
  );
}
