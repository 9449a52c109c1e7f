// A log of millions of lines is taller than a browser can scroll, and its lines wrap. So a few blocks are drawn at
// a time, and the reader's place is held while blocks come and go around it.
import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { LOG_BLOCK, type LogAsked } from "../../src/model/console.ts";
import { withQuery } from "../lib/address.ts";
import { useView } from "../lib/api.ts";

const ALARMING = /\b(error|fatal|failed|panic|traceback)\b|(Error|Exception)\b/i;
// oxlint-disable-next-line no-control-regex -- A terminal's colours begin with this character.
const TERMINAL_CODES = /\u001b\[[\d;?]*[A-Za-z]/g;

const blockOf = (line: number): number => Math.floor((line - 1) / LOG_BLOCK);

function marked(text: string, find: string): ComponentChildren {
  if (!find) return text;
  const pieces = text.split(new RegExp(`(${find.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i"));
  return pieces.map((piece, index) => (index % 2 ? <mark>{piece}</mark> : piece));
}

interface Shared {
  of: LogAsked;
  /** The chosen line, or 0. */
  line: number;
  find: string;
}

function Block({
  of,
  line,
  find,
  block,
  onDrawn,
}: Shared & { block: number; onDrawn: () => void }): JSX.Element {
  const first = block * LOG_BLOCK + 1;
  const { data = [] } = useView("lines", { ...of, from: first });
  useLayoutEffect(onDrawn);
  return (
    <>
      {data.map((raw, index) => {
        const [number, text] = [first + index, raw.replace(TERMINAL_CODES, "")];
        return (
          <div key={number} data-line={number} class={number === line ? "chosen" : undefined}>
            <a href={withQuery({ line: number })} tabIndex={-1}>
              {number}
            </a>
            <span class={ALARMING.test(text) ? "alarming" : undefined}>{marked(text, find)}</span>
          </div>
        );
      })}
    </>
  );
}

interface Props extends Shared {
  lineCount: number;
  atEnd: boolean;
  setAtEnd: (atEnd: boolean) => void;
}

export function Lines({ lineCount, atEnd, setAtEnd, ...shared }: Props): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  /** A line, and how far below the top of the frame it belongs. */
  const place = useRef({ line: shared.line || lineCount, offset: 160, scrollTop: -1 });
  const [block, setBlock] = useState(blockOf(place.current.line));
  const rowAt = (line: number): HTMLElement | null => frame.current!.querySelector(`[data-line="${line}"]`);

  function holdPlace(): void {
    const lines = frame.current;
    if (!lines) return;
    const row = rowAt(place.current.line);
    if (atEnd) lines.scrollTop = lines.scrollHeight;
    else if (row) lines.scrollTop = row.offsetTop - place.current.offset;
    place.current.scrollTop = lines.scrollTop;
  }
  function onScroll(): void {
    const { scrollTop, scrollHeight, clientHeight, children } = frame.current!;
    if (scrollTop === place.current.scrollTop) return;
    const top = ([...children] as HTMLElement[]).find(({ offsetTop }) => offsetTop >= scrollTop);
    if (!top) return;
    place.current = { line: Number(top.dataset.line), offset: top.offsetTop - scrollTop, scrollTop };
    setBlock(blockOf(place.current.line));
    setAtEnd(rowAt(lineCount) !== null && scrollHeight - scrollTop - clientHeight < 4);
  }
  useLayoutEffect(() => {
    if (!shared.line) return;
    place.current = { line: shared.line, offset: 160, scrollTop: -1 };
    setBlock(blockOf(shared.line));
    frame.current!.scrollIntoView({ block: "nearest" });
    holdPlace();
  }, [shared.line]);
  useLayoutEffect(() => {
    if (!atEnd) return;
    place.current = {
      line: lineCount,
      offset: frame.current!.clientHeight - 28,
      scrollTop: place.current.scrollTop,
    };
    setBlock(blockOf(lineCount));
  }, [atEnd, lineCount]);

  const blocks = [block - 1, block, block + 1].filter((one) => one >= 0 && one <= blockOf(lineCount));
  return (
    <div
      ref={frame}
      class="lines"
      tabIndex={0}
      role="group"
      aria-label="Log"
      style={{ "--digits": String(lineCount).length, minHeight: `min(62dvh, ${lineCount * 20}px)` }}
      onScroll={onScroll}
    >
      {blocks.map((one) => (
        <Block key={one} {...shared} block={one} onDrawn={holdPlace} />
      ))}
    </div>
  );
}
