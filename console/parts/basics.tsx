import type { ComponentChildren, JSX } from "preact";
import { useEffect } from "preact/hooks";
import type { Zoom } from "../lib/zoom.ts";
import { capital, stateWord } from "../lib/words.ts";

interface Parent {
  children?: ComponentChildren;
}

/** Each state has a shape of its own, so none is told by colour alone. */
export function Mark({ state }: { state: string }): JSX.Element {
  return <span class={`mark is-${state}`} role="img" aria-label={stateWord(state)} />;
}

export function Badge({ state, children }: Parent & { state: string }): JSX.Element {
  return (
    <span class={`badge is-${state}`}>
      <i />
      {children ?? capital(stateWord(state))}
    </span>
  );
}

export function Heading(
  props: Parent & {
    title: string;
    above?: ComponentChildren;
    beside?: ComponentChildren;
    note?: ComponentChildren;
  },
): JSX.Element {
  useEffect(() => void (document.title = `${props.title} · Signalbox`), [props.title]);
  return (
    <header class="heading">
      <div>
        {props.above && <p class="above">{props.above}</p>}
        <div class="title">
          <h1>{props.title}</h1>
          {props.beside}
        </div>
        {props.note && <p class="note">{props.note}</p>}
      </div>
      <div class="controls">{props.children}</div>
    </header>
  );
}

export function Card(
  props: Parent & { title?: ComponentChildren; tools?: ComponentChildren; class?: string },
): JSX.Element {
  return (
    <section class={`card ${props.class ?? ""}`}>
      {props.title && (
        <header>
          <h2>{props.title}</h2>
          <div class="controls">{props.tools}</div>
        </header>
      )}
      {props.children}
    </section>
  );
}

export function Empty({ title, children }: Parent & { title: string }): JSX.Element {
  return (
    <div class="empty">
      <b>{title}</b>
      {children && <p>{children}</p>}
    </div>
  );
}

/** In place of a view that has not come. */
export function Pending({ error }: { error: string | undefined }): JSX.Element {
  if (error) return <Empty title="This cannot be shown">{error}</Empty>;
  return <div class="loading" role="status" aria-label="Loading" />;
}

export function Facts({ facts }: { facts: [name: string, value: ComponentChildren][] }): JSX.Element {
  return (
    <dl class="facts">
      {facts.map(
        ([name, value]) =>
          Boolean(value) && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function Tabs<Value extends string | number>(props: {
  label: string;
  choices: [value: Value, text: ComponentChildren][];
  chosen: Value;
  onChoose: (value: Value) => void;
}): JSX.Element {
  return (
    <div class="tabs" role="group" aria-label={props.label}>
      {props.choices.map(([value, text]) => (
        <button key={value} aria-pressed={value === props.chosen} onClick={() => props.onChoose(value)}>
          {text}
        </button>
      ))}
    </div>
  );
}

export function Legend({ states, children }: Parent & { states: string[] }): JSX.Element {
  return (
    <p class="legend">
      {states.map((state) => (
        <span key={state}>
          <span class={`mark is-${state}`} /> {capital(stateWord(state))}
        </span>
      ))}
      {children}
    </p>
  );
}

export function ZoomButtons({ zoom, onFit }: { zoom: Zoom; onFit: () => void }): JSX.Element {
  return (
    <div class="zoom tabs">
      <button aria-label="Zoom out" onClick={() => zoom.scaleBy(1 / 1.5)}>
        −
      </button>
      <button aria-label="Zoom in" onClick={() => zoom.scaleBy(1.5)}>
        +
      </button>
      <button onClick={onFit}>Fit</button>
    </div>
  );
}

export function Outside({ url, children }: Parent & { url: string }): JSX.Element {
  return (
    <a class="link" href={url} target="_blank" rel="noreferrer">
      {children} ↗
    </a>
  );
}
