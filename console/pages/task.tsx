import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { RunPage, ShownTask } from "../../src/model/console.ts";
import { type Address, setQuery, webUrl } from "../lib/address.ts";
import { useView } from "../lib/api.ts";
import { capital, count, stateWord, took } from "../lib/words.ts";
import { Badge, Card, Facts, Mark, Outside, Tabs } from "../parts/basics.tsx";
import { Log } from "./log.tsx";

const ITEMS_IN_PAGE = 100;

function Items({
  run,
  map,
  chosen,
}: {
  run: number;
  map: ShownTask;
  chosen: string | undefined;
}): JSX.Element {
  const [state, setState] = useState(map.items!.failed ? "failed" : "");
  const [starts, setStarts] = useState([0]);
  const { data = [] } = useView("items", { run, task: map.name, state, from: starts.at(-1)! });
  const indexOf = ({ name }: ShownTask): number => Number(name.slice(map.name.length + 1, -1));
  return (
    <div class="items">
      <div class="toolbar">
        <Tabs
          label="Items"
          chosen={state}
          onChoose={(one) => {
            setState(one);
            setStarts([0]);
          }}
          choices={[
            ["", "All items"],
            ...Object.entries(map.items!).map(([one, items]): [string, string] => [
              one,
              `${capital(stateWord(one))} ${count(items)}`,
            ]),
          ]}
        />
        {starts.length > 1 && <button onClick={() => setStarts(starts.slice(0, -1))}>Previous</button>}
        {data.length === ITEMS_IN_PAGE && (
          <button onClick={() => setStarts([...starts, indexOf(data.at(-1)!) + 1])}>Next</button>
        )}
      </div>
      <ul class="list">
        {data.map((item) => (
          <li key={item.name} class={item.name === chosen ? "chosen" : ""}>
            <Mark state={item.state} />
            <small>{indexOf(item)}</small>
            <button class="plain" onClick={() => setQuery({ task: item.name, attempt: null, line: null })}>
              {item.label}
            </button>
            <span class="grow muted">{item.error ?? item.output}</span>
            <small>{took(item)}</small>
          </li>
        ))}
      </ul>
    </div>
  );
}

interface Props {
  page: RunPage;
  task: ShownTask;
  isLatest: boolean;
  query: Address["query"];
}

export function Task({ page: { run }, task, isLatest, query }: Props): JSX.Element {
  const link = webUrl(task.link);
  const { done, total, text } = task.progress ?? {};
  const name = query.task?.startsWith(`${task.name}[`) ? query.task : task.name;
  return (
    <Card
      title={
        <>
          {task.label} <Badge state={task.state} /> {task.warned && <small>The run went on</small>}
        </>
      }
      tools={link && <Outside url={link}>Open the job</Outside>}
    >
      <Facts
        facts={[
          ["Waiting for", task.waitingFor],
          [
            "Progress",
            task.progress && task.state === "running" && (
              <>
                {total && <progress value={done} max={total} />} {text}
              </>
            ),
          ],
          ["Output", task.output && <code>{task.output}</code>],
        ]}
      />
      {task.items && <Items run={run.id} map={task} chosen={name} />}
      {task.attempts > 0 ? (
        <Log
          key={`${name} ${query.attempt}`}
          query={query}
          of={{
            run: run.id,
            task: name,
            generation: isLatest ? undefined : run.generation,
            attempt: Number(query.attempt) || undefined,
          }}
        />
      ) : (
        <p class="legend">{task.error ?? "It has not run, so it has no log."}</p>
      )}
    </Card>
  );
}
