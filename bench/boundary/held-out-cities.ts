// Cities built another way, to try the boundary on shapes that its constants were not chosen on.
import { KM_PER_DEGREE, type Point } from "../../src/markets/places.ts";
import type { Random } from "../../sandbox/mds/activity.ts";
import type { City } from "./city.ts";

/** Kilometres east and north of the centre. */
type Km = [number, number];

const between = (random: Random, low: number, high: number): number => low + (high - low) * random();
const normal = (random: Random): number =>
  Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());

function mapAt({ lat, lng }: Point): (km: Km) => Point {
  const kmEast = KM_PER_DEGREE * Math.cos((lat * Math.PI) / 180);
  return ([east, north]) => ({ lat: lat + north / KM_PER_DEGREE, lng: lng + east / kmEast });
}

/** Picks by a log-normal popularity: with a spread of 1.3, the busiest of 600 has some 3,000 times the quietest's trips. */
function byPopularity<Item>(items: Item[], spread: number, layout: Random): (random: Random) => Item {
  let total = 0;
  const upTo = items.map(() => (total += Math.exp(spread * normal(layout))));
  return (random) => {
    const drawn = random() * total;
    return items[upTo.findIndex((sum) => sum >= drawn)]!;
  };
}

/** Two in a hundred: GPS jumps that thin out with distance beyond `edgeKm`, and one default fix. */
function straysBeyond(edgeKm: number, at: (km: Km) => Point): Pick<City, "strayShare" | "stray"> {
  const end = (random: Random): Point => {
    if (random() < 0.2) return at([edgeKm + 20, -9]);
    const [km, angle] = [edgeKm * 30 ** random(), between(random, 0, 2 * Math.PI)];
    return at([km * Math.cos(angle), km * Math.sin(angle)]);
  };
  return { strayShare: 0.02, stray: (random) => [end(random), end(random)] };
}

/** Dockless, on a street grid with a hard edge, a river 1.5 km wide, and half of all ends at 40 hot spots. */
export function gridCity(_: string, layout: Random): City {
  const at = mapAt({ lat: 59.9, lng: 10.7 });
  const onStreet = (random: Random): Km => {
    const [east, north] = [between(random, -6, 4.5), between(random, -4, 4)];
    const block = (km: number): number => Math.round(km / 0.15) * 0.15;
    const bank = east > 0 ? 1.5 : 0;
    return random() < 0.5 ? [block(east) + bank, north] : [east + bank, block(north)];
  };
  const hotSpot = byPopularity(
    Array.from({ length: 40 }, () => onStreet(layout)),
    1,
    layout,
  );
  const end = (random: Random): Point => {
    const [east, north] = random() < 0.5 ? hotSpot(random) : onStreet(random);
    return at([east + 0.03 * normal(random), north + 0.03 * normal(random)]);
  };
  return { ...straysBeyond(9, at), stations: [], trip: (random) => [end(random), end(random)] };
}

/** Dockless, along 24 km of winding coast, thinning out inland. */
export function coastCity(): City {
  const at = mapAt({ lat: -33.9, lng: 151.2 });
  const end = (random: Random): Point => {
    const north = between(random, -6, 6) + between(random, -6, 6);
    return at([Math.sin(north / 2) + 0.4 * Math.log(random()), north]);
  };
  return { ...straysBeyond(14, at), stations: [], trip: (random) => [end(random), end(random)] };
}

function withStations(places: Km[], at: (km: Km) => Point, edgeKm: number, layout: Random): City {
  const stations = places.map(at);
  const station = byPopularity(stations, 1.3, layout);
  return { ...straysBeyond(edgeKm, at), stations, trip: (random) => [station(random), station(random)] };
}

/** 600 stations, and 6 in a town 15 km out. Trips carry the stations' own coordinates. */
export function dockedMetro(_: string, layout: Random): City {
  const core = Array.from({ length: 600 }, (): Km => [2 * normal(layout), 3.5 * normal(layout)]);
  const town = Array.from({ length: 6 }, (): Km => [between(layout, 14, 16), between(layout, -1, 1)]);
  return withStations([...core, ...town], mapAt({ lat: 19.4, lng: -99.15 }), 18, layout);
}

/** 14 stations along a valley, 1 to 3 km apart. */
export function dockedValley(_: string, layout: Random): City {
  let east = -14;
  const places = Array.from({ length: 14 }, (): Km => [
    (east += between(layout, 1, 3)),
    between(layout, -0.5, 0.5),
  ]);
  return withStations(places, mapAt({ lat: 46.2, lng: 7.3 }), 20, layout);
}
