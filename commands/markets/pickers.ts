import { z } from "zod";
import { type Choice, choiceOf } from "../../blocks/layout.ts";
import { some } from "../../src/model/text/words.ts";
import { timeIn } from "../../src/model/calendar/zones.ts";
import { slug } from "../../src/markets/key.ts";
import { listOperators } from "../../src/markets/operations/read.ts";
import { searchZones } from "../../src/markets/zone-search.ts";
import type { OptionsContext } from "../toolkit/feature.ts";

const ZONES_OFFERED = 25;
const openedWith = z.object({ city: z.string().optional() }).catch({});

/** Each zone shows its time now, so that a wrong pick is noticed. Before any typing, the likely ones come first. */
export async function zoneChoices(context: OptionsContext): Promise<Choice[]> {
  const { services, actor, query, metadata, timezone } = context;
  let zones = searchZones(query);
  if (!query.trim()) {
    const { city } = openedWith.parse(metadata);
    const operators = await listOperators(services, actor);
    zones = [
      ...(city ? searchZones(city) : []),
      timezone,
      ...operators.flatMap(({ cities }) => cities.map((other) => other.timezone)),
      ...zones,
    ];
  }
  const now = services.clock.now();
  return [...new Set(zones)]
    .slice(0, ZONES_OFFERED)
    .map((zone) => choiceOf(zone, `${timeIn(now, zone)} now`));
}

/** Known operators first, so that a second spelling of one does not become a second operator. */
export async function operatorChoices({ services, actor, query }: OptionsContext): Promise<Choice[]> {
  const typed = query.trim().slice(0, 60);
  const operators = await listOperators(services, actor);
  const known = operators
    .filter(({ key, name }) => key.includes(slug(typed)) || name.toLowerCase().includes(typed.toLowerCase()))
    .slice(0, 99)
    .map(({ name, cities }) => {
      const names = cities.map((city) => city.name);
      return choiceOf(name, some(names, 2));
    });
  const isNew = slug(typed) !== "" && !operators.some(({ key }) => key === slug(typed));
  return isNew ? [...known, choiceOf(typed, "New operator")] : known;
}
