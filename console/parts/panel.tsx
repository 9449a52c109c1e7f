import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";

interface Props {
  title: ComponentChildren;
  note?: ComponentChildren;
  onClose: () => void;
  children: ComponentChildren;
}

/** At the side, or on a phone at the bottom. It takes the focus, and gives it back. */
export function Panel({ title, note, onClose, children }: Props): JSX.Element {
  const panel = useRef<HTMLElement>(null);
  useEffect(() => {
    const before = document.activeElement as HTMLElement | null;
    panel.current!.focus();
    return () => {
      if (document.activeElement === document.body || panel.current?.contains(document.activeElement))
        before?.focus({ preventScroll: true });
    };
  }, []);
  return (
    <aside class="panel" ref={panel} tabIndex={-1} onKeyDown={({ key }) => key === "Escape" && onClose()}>
      <header>
        <div>
          <h2>{title}</h2>
          <p class="muted">{note}</p>
        </div>
        <button aria-label="Close" onClick={onClose}>
          ×
        </button>
      </header>
      {children}
    </aside>
  );
}
