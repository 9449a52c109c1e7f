import type { ComponentChildren, JSX } from "preact";
import type { Stretch } from "../../src/model/console.ts";

/** Where a stretch lies on an axis, as a style. What reaches past the axis is cut off. */
export function placed([from, until]: Stretch, [start, end]: Stretch): { left: string; width: string } {
  const share = (time: number): number => Math.min(100, Math.max(0, ((time - start) / (end - start)) * 100));
  return { left: `${share(from)}%`, width: `${share(until) - share(from)}%` };
}

export function Axis(props: {
  axis: Stretch;
  ticks: number;
  text: (time: number) => string;
  children?: ComponentChildren;
}): JSX.Element {
  const [start, end] = props.axis;
  return (
    <div class="row head">
      <div class="name">{props.children}</div>
      <div class="track axis" aria-hidden="true">
        {Array.from({ length: props.ticks }, (_, index) => (
          <span key={index}>{props.text(start + ((end - start) * index) / props.ticks)}</span>
        ))}
      </div>
    </div>
  );
}
