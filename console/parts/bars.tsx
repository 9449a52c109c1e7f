import type { JSX } from "preact";

export interface Column {
  value: number;
  state: string;
  text: string;
  href?: string;
  /** Shows the state's sign above the column. */
  signed: boolean;
}

/** A column for each value, oldest first, with the first and the last named beneath. */
export function Bars(props: {
  columns: Column[];
  ends: [string, string];
  text: (value: number) => string;
}): JSX.Element {
  const most = Math.max(1, ...props.columns.map(({ value }) => value));
  return (
    <figure class="bars">
      <div class="scale" aria-hidden="true">
        <span>{props.text(most)}</span>
        <span>0</span>
      </div>
      <div class="columns">
        {props.columns.map(({ value, state, text, href, signed }) => (
          <a class={`is-${state}`} href={href} tabIndex={-1} title={text} aria-label={text}>
            {signed && <i />}
            <span style={{ height: `${(value / most) * 100}%` }} />
          </a>
        ))}
      </div>
      <figcaption>
        <span>{props.ends[0]}</span>
        <span>{props.ends[1]}</span>
      </figcaption>
    </figure>
  );
}
