import { elementScroll, observeElementOffset, observeElementRect, Virtualizer } from "@tanstack/virtual-core";
import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { BLOCK } from "../../src/model/console.ts";

/** The same as `--row` in the styles. */
const ROW = 36;

/** Draws only the blocks of rows that are in sight in the nearest `.scroller`. */
export function LongList(props: {
  rows: number;
  children: (from: number) => ComponentChildren;
}): JSX.Element {
  const list = useRef<HTMLDivElement>(null);
  const [, redraw] = useState({});
  const scroller = list.current?.closest(".scroller");
  const options = {
    count: Math.ceil(props.rows / BLOCK),
    estimateSize: () => BLOCK * ROW,
    overscan: 0,
    getScrollElement: () => list.current?.closest(".scroller") ?? null,
    scrollMargin: scroller
      ? list.current!.getBoundingClientRect().top - scroller.getBoundingClientRect().top + scroller.scrollTop
      : 0,
    // A block is asked for early, so that its rows have come by the time that they show.
    observeElementRect: ((instance, report) =>
      observeElementRect(instance, ({ width, height }) =>
        report({ width, height: height + (BLOCK * ROW) / 4 }),
      )) as typeof observeElementRect<Element>,
    observeElementOffset,
    scrollToFn: elementScroll,
    initialOffset: () => list.current?.closest(".scroller")?.scrollTop ?? 0,
    onChange: () => redraw({}),
  };
  const [virtualizer] = useState(() => new Virtualizer<Element, Element>(options));
  virtualizer.setOptions(options);
  useLayoutEffect(() => virtualizer._didMount(), []);
  useLayoutEffect(() => virtualizer._willUpdate());
  const blocks = virtualizer.getVirtualIndexes();
  return (
    <div ref={list} class="long-list" style={{ height: `${props.rows * ROW}px` }}>
      {(blocks.length > 0 ? blocks : [0]).map((index) => (
        <div key={index} style={{ top: `${index * BLOCK * ROW}px` }}>
          {props.children(index * BLOCK)}
        </div>
      ))}
    </div>
  );
}
