import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { LogAsked, Matches } from "../../src/model/console.ts";
import { type Address, searchOf, setQuery } from "../lib/address.ts";
import { call, useView } from "../lib/api.ts";
import { count, plural } from "../lib/words.ts";
import { Pending, Tabs } from "../parts/basics.tsx";
import { Lines } from "./log-lines.tsx";

const MOST_ATTEMPT_TABS = 8;

function sizeText(bytes: number): string {
  if (bytes < 1000) return plural(bytes, "byte");
  return bytes < 1e6 ? `${Math.round(bytes / 1e3)} KB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** The server searches, since the browser only ever has a few hundred lines. */
function Find({ of, find, line }: { of: LogAsked; find: string; line: number }): JSX.Element {
  const [typed, setTyped] = useState(find);
  const [found, setFound] = useState<Matches>();
  const [note, setNote] = useState("");
  function search(text: string, before: number[], goTo: boolean): void {
    setNote("Searching…");
    call<Matches>("log/search", { ...of, text, from: (before.at(-1) ?? 0) + 1 }).then(
      ({ lines, more }) => {
        setNote("");
        setFound({ lines: [...before, ...lines], more });
        if (goTo) setQuery({ find: text, line: lines[0] ?? (line || null) });
      },
      (error: Error) => setNote(error.message),
    );
  }
  useEffect(() => {
    if (find) search(find, [], !line);
  }, []);
  const lines = found?.lines ?? [];
  function next(): void {
    const after = lines.find((number) => number > line);
    if (!typed) {
      setFound(undefined);
      setQuery({ find: null });
    } else if (typed !== find || lines.length === 0) search(typed, [], true);
    else if (!after && found?.more) search(find, lines, true);
    else setQuery({ line: after ?? lines[0] });
  }
  const place = lines.includes(line) ? `${count(lines.indexOf(line) + 1)} of ` : "";
  const tally = lines.length > 0 ? `${place}${count(lines.length)}${found?.more ? "+" : ""}` : "No match";
  return (
    <form
      role="search"
      onSubmit={(event) => {
        event.preventDefault();
        next();
      }}
    >
      <input
        type="search"
        maxLength={200}
        aria-label="Search the log"
        placeholder="Search the whole log"
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
      {lines.length > 1 && (
        <>
          <button
            type="button"
            aria-label="Previous match"
            onClick={() => setQuery({ line: lines.findLast((number) => number < line) ?? lines.at(-1) })}
          >
            ↑
          </button>
          <button aria-label="Next match">↓</button>
        </>
      )}
      {!typed && (
        <button
          type="button"
          onClick={() => {
            setTyped("error");
            search("error", [], true);
          }}
        >
          Find errors
        </button>
      )}
      <small role="status">{note || (found && tally)}</small>
    </form>
  );
}

export function Log({ of: asked, query }: { of: LogAsked; query: Address["query"] }): JSX.Element {
  const { data: log, error } = useView("log", asked);
  const line = Math.max(0, Math.floor(Number(query.line)) || 0);
  const [atEnd, setAtEnd] = useState(!line);
  useEffect(() => setAtEnd(!line), [line]);
  if (!log) return <Pending error={error} />;
  const { task, generation, attempt, attempts, lineCount } = log;
  const of = { run: asked.run, task, generation, attempt: attempt || undefined };
  const numbers = Array.from({ length: attempts }, (_, index) => index + 1);
  const showAttempt = (one: number): void => setQuery({ attempt: one === attempts ? null : one, line: null });
  return (
    <div class="log" key={searchOf(of)}>
      {log.error && <pre class="error">{log.error}</pre>}
      <div class="toolbar">
        {attempts > MOST_ATTEMPT_TABS ? (
          <select
            aria-label="Attempt"
            value={attempt}
            onChange={(event) => showAttempt(+event.currentTarget.value)}
          >
            {numbers.map((one) => (
              <option value={one}>Attempt {one}</option>
            ))}
          </select>
        ) : (
          attempts > 1 && (
            <Tabs
              label="Attempt"
              chosen={attempt}
              onChoose={showAttempt}
              choices={numbers.map((one) => [one, one === 1 ? "Attempt 1" : one])}
            />
          )
        )}
        {lineCount > 0 && (
          <>
            <Find of={of} find={query.find ?? ""} line={line} />
            <small>
              {log.item && `${log.item} · `}
              {plural(lineCount, "line")} · {sizeText(log.bytes)}
            </small>
            <button onClick={() => setQuery({ line: 1 })}>Start</button>
            <button
              aria-pressed={log.running && atEnd}
              onClick={() => {
                setQuery({ line: null });
                setAtEnd(!(log.running && atEnd));
              }}
            >
              {log.running ? "Follow" : "End"}
            </button>
            <a class="button" download href={`api/log/file${searchOf(of)}`}>
              Download
            </a>
          </>
        )}
      </div>
      {lineCount === 0 ? (
        <div class="lines">
          <p>
            {log.running
              ? "Nothing has been written yet."
              : "It wrote nothing, or its log is no longer kept."}
          </p>
        </div>
      ) : (
        <Lines
          {...{ of, lineCount, atEnd, setAtEnd }}
          line={Math.min(line, lineCount)}
          find={query.find ?? ""}
        />
      )}
    </div>
  );
}
