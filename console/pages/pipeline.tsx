import cronstrue from "cronstrue";
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { PipelinePage, ShownRun } from "../../src/model/console.ts";
import { type Address, href, pipelineHref, runHref, setQuery, webUrl } from "../lib/address.ts";
import { useView } from "../lib/api.ts";
import { ago, capital, duration, moment, stateWord, took } from "../lib/words.ts";
import { Bars } from "../parts/bars.tsx";
import { Badge, Card, Empty, Facts, Heading, Outside, Pending } from "../parts/basics.tsx";
import { Graph, graphSize } from "../parts/graph.tsx";

const AT_FIRST = 30;
const MOST_RUNS = 1000;
const MOST_COLUMNS = 60;
const MOST_NAMED = 12;

function scheduleOf({ cron, schedule }: PipelinePage): string {
  if (!cron) return capital(schedule);
  try {
    return cronstrue.toString(cron, { use24HourTimeFormat: true, verbose: true }) + schedule;
  } catch {
    return cron + schedule;
  }
}

function links(pipelines: { name: string; how?: string }[]): JSX.Element | false {
  return (
    pipelines.length > 0 && (
      <>
        {pipelines.slice(0, MOST_NAMED).map(({ name, how }) => (
          <div key={name}>
            <a class="link" href={pipelineHref(name)}>
              {name}
            </a>{" "}
            <span class="muted">{how}</span>
          </div>
        ))}
        {pipelines.length > MOST_NAMED && `and ${pipelines.length - MOST_NAMED} more`}
      </>
    )
  );
}

function History({ runs }: { runs: ShownRun[] }): JSX.Element {
  const charted = runs.slice(0, MOST_COLUMNS).toReversed();
  return (
    <>
      <Bars
        text={duration}
        ends={[charted[0]!.label, charted.at(-1)!.label]}
        columns={charted.map((run) => ({
          value: run.startedAt && run.finishedAt ? run.finishedAt - run.startedAt : 0,
          state: run.state,
          signed: run.state !== "succeeded",
          href: runHref(run.id),
          text: `${run.label}: ${stateWord(run.state)} ${took(run)}`,
        }))}
      />
      <table>
        <thead>
          <tr>
            <th>Run</th>
            <th>State</th>
            <th class="wide">Started</th>
            <th class="number">Took</th>
          </tr>
        </thead>
        <tbody>
          {runs.map((run) => (
            <tr key={run.id}>
              <td>
                <a href={runHref(run.id)}>{run.label}</a>
              </td>
              <td>
                <Badge state={run.state} /> {run.stale && <Badge state="stale" />}{" "}
                {run.late && <Badge state="late" />} {run.generation > 1 && <small>rerun</small>}
                {run.reason && <p class="reason">{run.reason}</p>}
              </td>
              <td class="wide muted">{run.startedAt && moment(run.startedAt)}</td>
              <td class="number">{took(run)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </>
  );
}

export function Pipeline({ parts: [, name = ""], query: { partition, runs } }: Address): JSX.Element {
  const limit = Math.min(Number(runs) || AT_FIRST, MOST_RUNS);
  const { data, error } = useView("pipeline", { name, partition, limit });
  const tasks = useMemo(
    () => data?.tasks.map((task) => ({ ...task, note: task.type, state: "" })) ?? [],
    [data],
  );
  if (!data) return <Pending error={error} />;
  const { next, release, usualDuration } = data;
  const runbook = webUrl(data.runbook);
  return (
    <div class="page">
      <Heading
        above={<a href={href("")}>Pipelines</a>}
        title={data.name}
        note={data.description}
        beside={
          <>
            {partition && <span class="badge">{partition}</span>}
            {data.pauses.length > 0 && <Badge state="paused" />}
          </>
        }
      >
        <a class="button" href={href("lineage", { pipeline: data.name, only: 1 })}>
          Lineage
        </a>
      </Heading>
      {data.pauses.map(({ by, reason, until }) => (
        <p class="callout is-paused">
          Paused by {by}
          {until && ` until ${moment(until)}`}
          {reason && `: ${reason}`}
        </p>
      ))}
      <div class="two">
        <div>
          <Card title="Tasks" class={graphSize(tasks.length)}>
            <Graph label="Tasks" nodes={tasks} />
          </Card>
          <Card
            title="History"
            tools={
              usualDuration !== null && <span class="muted">Usually takes {duration(usualDuration)}</span>
            }
          >
            {data.runs.length > 0 ? <History runs={data.runs} /> : <Empty title="It has not run yet" />}
            {data.runs.length === limit && limit < MOST_RUNS && (
              <p class="legend">
                <button onClick={() => setQuery({ runs: limit * 3 })}>Show more</button>
              </p>
            )}
          </Card>
        </div>
        <div>
          <Card title="About">
            <Facts
              facts={[
                [
                  "Schedule",
                  <>
                    {scheduleOf(data)} {data.cron && <code>{data.cron}</code>}
                  </>,
                ],
                ["Time zone", data.timezone],
                [
                  "Next run",
                  next && (
                    <a class="link" href={runHref(next.id)}>
                      {moment(next.at)}, {ago(next.at)}
                    </a>
                  ),
                ],
                ["Deadline", data.deadline && capital(data.deadline)],
                ["Team", data.team],
                ["Owners", data.owners.join(", ")],
                ["Tags", data.tags.join(", ")],
                ["Project", data.project],
                ["Release", release && `${release.id}, by ${release.by} on ${moment(release.at)}`],
                ["Runbook", runbook ? <Outside url={runbook}>Open</Outside> : data.runbook],
                ["Reads", links(data.reads)],
                ["Feeds", links(data.feeds.map((child) => ({ name: child })))],
              ]}
            />
          </Card>
        </div>
      </div>
    </div>
  );
}
