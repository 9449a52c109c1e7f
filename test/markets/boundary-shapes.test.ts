import { describe, expect, test } from "vitest";
import { deriveBoundary } from "../../src/markets/boundary/derive.ts";
import { readGeoJson } from "../../src/markets/boundary/geojson.ts";
import { areaKm2, containsTest, coverage } from "../../src/markets/boundary/geometry.ts";
import { moved } from "../../src/markets/places.ts";
import { districtsOf, pointIn, seededRandom } from "../../sandbox/mds/activity.ts";

const spots = (points, count = 1) => points.map((point) => ({ ...point, count }));
const times = (count, make) => Array.from({ length: count }, make);

function city(name, trips) {
  const random = seededRandom(name);
  const districts = districtsOf(name);
  const real = times(trips * 2 * 0.99, (_, index) => pointIn(districts[index % districts.length], random));
  const strays = times(trips * 2 * 0.01, () =>
    moved(districts[0].centre, 13 + random() * 30, random() * 2 * Math.PI),
  );
  return { districts, real: spots(real), strays: spots(strays) };
}

describe("derived boundaries", () => {
  test.each([500, 3_000, 30_000])(
    "of %i trips with one stray in a hundred cover nearly all real ones and no stray",
    (trips) => {
      for (const name of ["a", "b", "c"]) {
        const { real, strays } = city(name, trips);
        const boundary = deriveBoundary([...real, ...strays]);
        expect(coverage(boundary, real)).toBeGreaterThanOrEqual(0.98);
        expect(coverage(boundary, strays)).toBe(0);
      }
    },
  );

  test("keep an island apart from the mainland", () => {
    const { real, districts } = city("louisville", 3_000);
    const boundary = deriveBoundary(real);
    expect(boundary.coordinates).toHaveLength(2);
    expect(containsTest(boundary)(districts.at(-1).centre)).toBe(true);
  });

  test("leave out a default GPS fix and dense test data from another city", () => {
    const { real, districts } = city("louisville", 3_000);
    const fix = spots([moved(districts[0].centre, 25, 1)], 60);
    const elsewhere = city("paris", 500).real;
    const boundary = deriveBoundary([...real, ...fix, ...elsewhere]);
    expect(coverage(boundary, [...fix, ...elsewhere])).toBe(0);
  });

  /** Busy in the middle and ever quieter outwards, with two rarely used stations well outside. */
  function stations(trips) {
    const random = seededRandom("stations");
    const centre = { lat: 38.25, lng: -85.75 };
    const all = times(51, (_, rank) => ({
      ...moved(centre, rank < 49 ? 0.45 * Math.sqrt(rank) : rank - 43, random() * 2 * Math.PI),
      weight: rank < 49 ? 0.9 ** rank : 0.004,
    }));
    return all.map(({ weight, ...point }) => ({ ...point, count: Math.ceil((2 * trips * weight) / 10) }));
  }

  test.each([10_000, 24_999, 25_000, 5_000_000])("of %i docked trips hold every station", (trips) => {
    expect(coverage(deriveBoundary(stations(trips)), stations(trips))).toBe(1);
  });

  test("stay as they are when the same places have more trips", () => {
    for (const ends of [stations(10_000), spots(city("a", 700).real, 3)]) {
      const [few, ...more] = [1, 2, 30, 1_000].map((factor) =>
        deriveBoundary(ends.map((spot) => ({ ...spot, count: spot.count * factor }))),
      );
      for (const boundary of more) expect(areaKm2(boundary) / areaKm2(few)).toBeCloseTo(1, 1);
    }
  });

  test("take no chance cluster of strays for a station", () => {
    const random = seededRandom("scatter");
    const { real, districts } = city("a", 1_500);
    const strays = spots(
      times(1_500, () => moved(districts[0].centre, 11 + random() * 4, random() * 2 * Math.PI)),
    );
    const busy = real.map((spot) => ({ ...spot, count: 100 }));
    expect(coverage(deriveBoundary([...busy, ...strays]), strays)).toBe(0);
  });

  test("are not made up from a handful of trips", () => {
    expect(deriveBoundary([])).toBeNull();
    expect(deriveBoundary(city("a", 3).real)).toBeNull();
  });
});

describe("uploaded boundaries", () => {
  const square = [
    [0, 0],
    [0.1, 0],
    [0.1, 0.1],
    [0, 0.1],
    [0, 0],
  ];
  const polygon = { type: "Polygon", coordinates: [square] };
  const read = (value) => readGeoJson(Buffer.from(typeof value === "string" ? value : JSON.stringify(value)));

  test.each([
    polygon,
    `\ufeff${JSON.stringify(polygon)}`,
    { type: "MultiPolygon", coordinates: [[square.slice(0, -1).map((point) => [...point, 12])]] },
    {
      type: "FeatureCollection",
      features: [
        { type: "Feature", geometry: null },
        { type: "Feature", geometry: polygon },
        { type: "Feature", geometry: { type: "Point", coordinates: [0, 0] } },
      ],
    },
  ])("form %# gives the same shape", (value) => {
    expect(read(value)).toEqual({ type: "MultiPolygon", coordinates: [[square]] });
    expect(areaKm2(read(value))).toBeCloseTo(123.6, 0);
  });

  test.each([
    ["<kml/>", /not GeoJSON/],
    ["null", /no Polygon/],
    [
      { type: "Polygon", coordinates: [times(2000, (_, index) => [index / 1e4, index % 2])] },
      /too intricate/,
    ],
    [{ type: "Polygon", coordinates: [[[1, 2]]] }, /at least three/],
    [{ type: "Polygon", coordinates: [square.map(([x, y]) => [x + 500_000, y])] }, /WGS 84/],
  ])("file %# is refused with its cause", (value, cause) => expect(() => read(value)).toThrow(cause));
});
