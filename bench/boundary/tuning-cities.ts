// The cities that the boundary's constants were chosen on.
import { moved, type Point } from "../../src/markets/places.ts";
import { districtsOf, type Random } from "../../sandbox/mds/activity.ts";
import type { City } from "./city.ts";

const bearing = (random: Random): number => random() * 2 * Math.PI;
const bell = (centre: Point, km: number, random: Random): Point =>
  moved(centre, km * Math.sqrt(-2 * Math.log(random())), bearing(random));

/** One trip in a hundred lies 14 to 44 km from the centre. */
function straysAround(centre: Point): Pick<City, "strayShare" | "stray"> {
  return {
    strayShare: 0.01,
    stray(random) {
      const start = moved(centre, 14 + 30 * Math.sqrt(random()), bearing(random));
      return [start, moved(start, random(), bearing(random))];
    },
  };
}

/** Districts fade out like a bell curve, so no edge gives the answer away. */
export function dockless(name: string): City {
  const districts = districtsOf(name);
  return {
    ...straysAround(districts[0]!.centre),
    stations: [],
    trip(random) {
      const { centre, radiusKm } = districts[Math.floor(random() ** 1.5 * districts.length)]!;
      return [bell(centre, 0.7 * radiusKm, random), bell(centre, 0.7 * radiusKm, random)];
    },
  };
}

/** 51 stations, ever quieter and farther apart towards the edge, with 10 m of GPS error. */
export function docked(name: string, layout: Random): City {
  const { centre } = districtsOf(name)[0]!;
  const stations = Array.from({ length: 51 }, (_, rank) =>
    moved(centre, 0.3 + 0.02 * rank ** 1.4, bearing(layout)),
  );
  const end = (random: Random): Point => {
    const rank = Math.floor(-11 * Math.log(random())) % stations.length;
    return bell(stations[rank]!, 0.01, random);
  };
  return { ...straysAround(centre), stations, trip: (random) => [end(random), end(random)] };
}
