import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { MarketPage } from "../../../src/markets/console-views.ts";
import { groupedBy } from "../../../src/model/group-by.ts";
import { type Box, useZoom, type Zoom } from "../../lib/zoom.ts";
import { ZoomButtons } from "../../parts/basics.tsx";

type Point = [x: number, y: number];

/** Web Mercator, as tile servers use it, at a zoom where a city is some hundreds of units wide. */
const BASE_ZOOM = 12;
const TILE = 256;
const WORLD = TILE * 2 ** BASE_ZOOM;
const EQUATOR_KM = 40_075;
const SHADES = 5;
const HEXAGONS_ACROSS = 44;

function project([lng, lat]: number[]): Point {
  const northing = Math.log(Math.tan(Math.PI / 4 + (Math.max(-85, Math.min(85, lat!)) * Math.PI) / 360));
  return [(lng! / 360 + 0.5) * WORLD, (0.5 - northing / (2 * Math.PI)) * WORLD];
}

function boxAround(points: Point[]): Box {
  const end = (axis: 0 | 1, pick: typeof Math.min): number =>
    points.reduce((best, point) => pick(best, point[axis]), points[0]![axis]);
  const [x, y] = [end(0, Math.min) - 8, end(1, Math.min) - 8];
  return { x, y, width: end(0, Math.max) + 8 - x, height: end(1, Math.max) + 8 - y };
}

/** A path of hexagons for each shade, the busiest last. */
function density(points: Point[], radius: number): [shade: number, path: string][] {
  const [across, down] = [radius * Math.sqrt(3), radius * 1.5];
  const centreOf = ([x, y]: Point): string => {
    const [a, b] = [Math.floor(y / down), Math.floor(y / down) + 1].map((row): Point => {
      const shift = Math.abs(row % 2) / 2;
      return [(Math.round(x / across - shift) + shift) * across, row * down];
    }) as [Point, Point];
    return (Math.hypot(a[0] - x, a[1] - y) < Math.hypot(b[0] - x, b[1] - y) ? a : b).join(" ");
  };
  const cells = [...groupedBy(points, centreOf)];
  const most = Math.max(...cells.map(([, inside]) => inside.length));
  const r = radius * 0.92;
  const w = (r * Math.sqrt(3)) / 2;
  const hexagon = `m0 ${-r}l${w} ${r / 2}v${r}l${-w} ${r / 2}l${-w} ${-r / 2}v${-r}z`;
  const shades = groupedBy(cells, ([, inside]) => Math.ceil(Math.sqrt(inside.length / most) * SHADES));
  return [...shades].map(([shade, some]) => [shade, some.map(([centre]) => `M${centre}${hexagon}`).join("")]);
}

function Tiles({ url, zoom, origin }: { url: string; zoom: Zoom; origin: Point }): JSX.Element {
  const { transform, width, height } = zoom;
  const z = Math.max(0, Math.min(18, BASE_ZOOM + Math.round(Math.log2(transform.k))));
  const side = WORLD / 2 ** z;
  const indexes = (axis: 0 | 1): number[] => {
    const [first, last] = [transform.invert([0, 0]), transform.invert([width, height])].map((corner) =>
      Math.floor((corner[axis] + origin[axis]) / side),
    ) as Point;
    return Array.from({ length: last - first + 1 }, (_, step) => first + step).filter(
      (at) => at >= 0 && at < 2 ** z,
    );
  };
  return (
    <g class="tiles-layer">
      {indexes(0).flatMap((x) =>
        indexes(1).map((y) => (
          <image
            key={`${z} ${x} ${y}`}
            href={url.replace("{z}", String(z)).replace("{x}", String(x)).replace("{y}", String(y))}
            x={x * side - origin[0]}
            y={y * side - origin[1]}
            width={side}
            height={side}
          />
        )),
      )}
    </g>
  );
}

export function MarketMap({ market }: { market: MarketPage }): JSX.Element {
  const { boundary, warehouses, spots, tiles } = market;
  const frame = useRef<HTMLDivElement>(null);
  const zoom = useZoom(frame, [0.02, 64], false);
  const drawn = useMemo(() => {
    const rings = boundary?.geometry.coordinates.flat() ?? [];
    const places = [
      ...spots.map((place) => ({ ...place, kind: "spot" })),
      ...warehouses.map((place) => ({ ...place, kind: "warehouse" })),
    ];
    const positions = [...rings.flat(), ...places.map(({ lng, lat }) => [lng, lat])];
    // Measured from a point in the city, since browsers draw with too few digits for the whole world.
    const origin = project(positions[0]!);
    const near = (position: number[]): Point =>
      project(position).map((value, axis) => value - origin[axis]!) as Point;
    const box = boxAround(positions.map(near));
    return {
      origin,
      box,
      kmPerUnit: (EQUATOR_KM * Math.cos((positions[0]![1]! * Math.PI) / 180)) / WORLD,
      outline: rings
        .map((ring) => `M${ring.map((position) => near(position).join(" ")).join("L")}z`)
        .join(""),
      shades: density(
        boundary?.dots.map(near) ?? [],
        Math.max(box.width, box.height) / HEXAGONS_ACROSS / Math.sqrt(3),
      ),
      places: places.map((place) => ({ ...place, at: near([place.lng, place.lat]) })),
    };
  }, [market]);
  const fit = (): void => zoom.fit(drawn.box, undefined, 16);
  useLayoutEffect(() => {
    if (zoom.width > 0) fit();
  }, [zoom.width, drawn.outline]);
  const kmPerPixel = drawn.kmPerUnit / zoom.transform.k;
  const km = [0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50].find((one) => one / kmPerPixel > 50) ?? 100;

  return (
    <div class="canvas map">
      <div
        ref={frame}
        class="graph"
        tabIndex={0}
        role="img"
        aria-label={`Map of ${market.name}`}
        onKeyDown={zoom.onKeyDown}
      >
        <svg>
          <g transform={zoom.transform.toString()}>
            {tiles && zoom.width > 0 && <Tiles url={tiles.url} zoom={zoom} origin={drawn.origin} />}
            <path class="boundary" d={drawn.outline} />
            {drawn.shades.map(([shade, path]) => (
              <path key={shade} class="density" d={path} opacity={(shade / SHADES) ** 1.3 * 0.95} />
            ))}
          </g>
          {drawn.places.map(({ name, kind, at }) => (
            <g class={kind} transform={`translate(${zoom.transform.apply(at).join(" ")})`}>
              <title>{name}</title>
              {kind === "spot" ? <circle r="4.5" /> : <path d="M-7 7V-2L0-8 7-2V7z" />}
              {(kind === "warehouse" || kmPerPixel < 0.008) && (
                <text x="11" y="4">
                  {name}
                </text>
              )}
            </g>
          ))}
        </svg>
      </div>
      <span class="ruler" style={{ width: `${km / kmPerPixel}px` }}>
        {km < 1 ? `${km * 1000} m` : `${km} km`}
      </span>
      {tiles && <small class="credit">{tiles.attribution}</small>}
      <ZoomButtons zoom={zoom} onFit={fit} />
    </div>
  );
}
