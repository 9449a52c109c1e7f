import { select } from "d3-selection";
import { zoom, zoomIdentity, type ZoomTransform } from "d3-zoom";
import type { RefObject } from "preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Size {
  width: number;
  height: number;
}

export function useSize(element: RefObject<HTMLElement | null>): Size {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const node = element.current!;
    const measure = (): void => setSize({ width: node.clientWidth, height: node.clientHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(node);
    measure();
    return () => observer.disconnect();
  }, []);
  return size;
}

export interface Zoom extends Size {
  transform: ZoomTransform;
  /** Shows the box, at a scale between these two. */
  fit(box: Box, least?: number, most?: number): void;
  scaleBy(factor: number): void;
  onKeyDown: (event: KeyboardEvent) => void;
}

const PANS: Record<string, [number, number]> = {
  ArrowLeft: [1, 0],
  ArrowRight: [-1, 0],
  ArrowUp: [0, 1],
  ArrowDown: [0, -1],
};
const SCALES: Record<string, number> = { "+": 1.4, "=": 1.4, "-": 1 / 1.4 };

/** Pans and zooms by mouse, touch and keys. Unless it is the `whole` page, the wheel and one finger are left for scrolling. */
export function useZoom(
  element: RefObject<HTMLElement | null>,
  range: [number, number],
  whole: boolean,
): Zoom {
  const size = useSize(element);
  const [transform, setTransform] = useState(zoomIdentity);
  const behaviour = useMemo(
    () =>
      zoom<HTMLElement, unknown>()
        .scaleExtent(range)
        .clickDistance(4)
        .filter((event: MouseEvent | TouchEvent) => {
          if ("touches" in event) return whole || event.touches.length > 1;
          return event.type === "wheel" ? whole || event.ctrlKey : !event.button;
        })
        .on("zoom", (event: { transform: ZoomTransform }) => setTransform(event.transform)),
    [],
  );
  useLayoutEffect(() => void select(element.current!).call(behaviour).on("dblclick.zoom", null), []);
  const scaleBy = (factor: number): void => behaviour.scaleBy(select(element.current!), factor);
  return {
    ...size,
    transform,
    scaleBy,
    fit({ x, y, width, height }, least = range[0], most = 1) {
      const fitting = Math.min((size.width - 48) / width, (size.height - 48) / height);
      const scale = Math.max(least, Math.min(most, fitting));
      const left = Math.max(24, (size.width - width * scale) / 2) - x * scale;
      const top = (size.height - height * scale) / 2 - y * scale;
      behaviour.transform(select(element.current!), zoomIdentity.translate(left, top).scale(scale));
    },
    onKeyDown(event) {
      const [pan, factor] = [PANS[event.key], SCALES[event.key]];
      if ((!pan && !factor) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      const step = 80 / transform.k;
      if (pan) behaviour.translateBy(select(element.current!), pan[0] * step, pan[1] * step);
      else scaleBy(factor!);
    },
  };
}
