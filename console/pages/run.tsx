import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { BLOCK, type Cause, type RunPage, type ShownTask, type Stretch } from "../../src/model/console.ts";
import { type Address, href, pipelineHref, runHref, setQuery } from "../lib/address.ts";
import { now, useNow, useView } from "../lib/api.ts";
import { capital, countsText, elapsed, moment, plural, stateWord, took } from "../lib/words.ts";
import { Badge, Card, Empty, Facts, Heading, Mark, Pending, Tabs } from "../parts/basics.tsx";
import { Graph, graphSize } from "../parts/graph.tsx";
import { LongList } from "../parts/long-list.tsx";
import { Rerun } from "../parts/rerun.tsx";
import { Axis, placed } from "../parts/timeline.tsx";
import { Task } from "./task.tsx";

const ORIGINS: Record<string, string> = { schedule: "Its schedule", event: "An event", parent: "Its parent" };

const choose = (task: string): void => setQuery({ task, attempt: null, line: null, find: null });

function noteOf(task: ShownTask): string {
  if (task.items) return countsText(task.items);
  const { done, total } = task.progress ?? {};
  const progress =
    task.state === "running" && done !== undefined && total && `${Math.floor((done / total) * 100)}%`;
  const parts = [capital(stateWord(task.state)), progress || (task.finishedAt && took(task))];
  return [...parts, task.attempts > 1 && plural(task.attempts, "attempt")].filter(Boolean).join(" · ");
}

/** The one that failed, else one at work, else the last to start. */
function mostTelling(tasks: ShownTask[]): ShownTask | undefined {
  return (
    tasks.find(({ state, warned }) => state === "failed" && !warned) ??
    tasks.find(({ state }) => state === "failed" || state === "retrying" || state === "running") ??
    tasks.findLast(({ startedAt }) => startedAt) ??
    tasks[0]
  );
}

function Causes({ causes, own }: { causes: Cause[]; own: number }): JSX.Element {
  return (
    <ul>
      {causes.map(({ text, runId, until, causes: below }) => (
        <li>
          {runId && runId !== own ? <a href={runHref(runId)}>{text}</a> : text}
          {until && ` (until ${moment(until)})`}
          {below.length > 0 && <Causes causes={below} own={own} />}
        </li>
      ))}
    </ul>
  );
}

function Timeline({ page, chosen }: { page: RunPage; chosen: string | undefined }): JSX.Element {
  const { run, tasks, failedAttempts } = page;
  const start = [...tasks, ...failedAttempts].reduce(
    (first, { startedAt }) => Math.min(first, startedAt ?? first),
    run.startedAt ?? now(),
  );
  const axis: Stretch = [start, start + Math.max(4, ((run.finishedAt ?? now()) - start) * 1.03)];
  return (
    <div class="timeline scroller">
      <Axis axis={axis} ticks={4} text={(time) => elapsed(time - start)}>
        Task
      </Axis>
      <LongList rows={tasks.length}>
        {(from) =>
          tasks.slice(from, from + BLOCK).map((task) => (
            <div class={`row ${task.name === chosen ? "chosen" : ""}`} key={task.name}>
              <div class="name">
                <Mark state={task.state} />
                <button class="plain" onClick={() => choose(task.name)}>
                  {task.label}
                </button>
                <small>{took(task)}</small>
              </div>
              <div class="track">
                {failedAttempts
                  .filter((one) => one.task === task.name && one.attempt < task.attempts)
                  .map(({ attempt, error, startedAt, finishedAt }) => (
                    <span
                      class="bar is-failed"
                      style={placed([startedAt ?? finishedAt, finishedAt], axis)}
                      title={`Attempt ${attempt}: ${error}`}
                    />
                  ))}
                {task.startedAt && (
                  <span
                    class={`bar is-${task.state}`}
                    style={placed([task.startedAt, task.finishedAt ?? now()], axis)}
                    title={noteOf(task)}
                  />
                )}
              </div>
            </div>
          ))
        }
      </LongList>
    </div>
  );
}

export function Run({ parts: [, typed], query }: Address): JSX.Element {
  const id = Number(typed);
  const { data, error } = useView(
    "run",
    id ? { id, generation: Number(query.generation) || undefined } : undefined,
  );
  const nodes = useMemo(() => data?.tasks.map((task) => ({ ...task, note: noteOf(task) })) ?? [], [data]);
  useNow();
  if (!data) return <Pending error={id ? error : "There is no such run."} />;
  const { run, tasks, generations } = data;
  const task = tasks.find(({ name }) => name === query.task?.split("[")[0]) ?? mostTelling(tasks);
  const isLatest = run.generation === generations.at(-1)!.generation;
  return (
    <div class="page">
      <Heading
        above={
          <>
            <a href={href("")}>Pipelines</a> / <a href={pipelineHref(run.pipeline)}>{run.pipeline}</a> / Run{" "}
            {run.id}
          </>
        }
        title={`${run.pipeline} · ${run.label}`}
        beside={
          <>
            <Badge state={run.state} />
            {run.stale && isLatest && <Badge state="stale" />}
            {run.late && <Badge state="late" />}
          </>
        }
      >
        {isLatest && run.finishedAt && <Rerun selection={{ runIds: [run.id], days: [] }} />}
      </Heading>
      <div class="card strip">
        <Facts
          facts={[
            [run.startedAt ? "Started" : "Planned for", moment(run.startedAt ?? run.at)],
            [run.finishedAt ? "Took" : "Running for", took(run)],
            [
              "Deadline",
              run.deadline && (
                <a class="link" href={href("today", { date: data.date, path: run.id })}>
                  {moment(run.deadline)}
                </a>
              ),
            ],
            ["Started by", isLatest && (ORIGINS[data.origin] ?? data.startedBy)],
            ...data.params.map(([name, json]): [string, JSX.Element] => [
              `params.${name}`,
              <code>{json}</code>,
            ]),
            [
              "Generation",
              generations.length > 1 && (
                <Tabs
                  label="Generation"
                  chosen={run.generation}
                  onChoose={(one) =>
                    setQuery({
                      generation: one === generations.at(-1)!.generation ? null : one,
                      attempt: null,
                      line: null,
                    })
                  }
                  choices={generations.map(({ generation, state }) => [
                    generation,
                    <>
                      <Mark state={state} /> {generation}
                    </>,
                  ])}
                />
              ),
            ],
          ]}
        />
      </div>
      {data.why.length > 0 && (
        <section class={`callout is-${run.stale && run.state === "succeeded" ? "stale" : run.state}`}>
          <h2>Why</h2>
          <Causes causes={data.why} own={run.id} />
        </section>
      )}
      <Card
        title={plural(tasks.length, "task")}
        class={graphSize(tasks.length)}
        tools={
          <Tabs
            label="View"
            chosen={query.view === "timeline" ? "timeline" : "graph"}
            onChoose={(view) => setQuery({ view })}
            choices={[
              ["graph", "Graph"],
              ["timeline", "Timeline"],
            ]}
          />
        }
      >
        {tasks.length === 0 ? (
          <Empty title="No tasks to show">It never started, or its details are no longer kept.</Empty>
        ) : query.view === "timeline" ? (
          <Timeline page={data} chosen={task?.name} />
        ) : (
          <Graph label="Tasks" nodes={nodes} chosen={task?.name} onChoose={choose} />
        )}
      </Card>
      {task && (
        <Task key={`${run.generation} ${task.name}`} {...{ task, query }} page={data} isLatest={isLatest} />
      )}
    </div>
  );
}
