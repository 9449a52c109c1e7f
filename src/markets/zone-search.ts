import { zoneNames } from "../model/calendar/zones.ts";
import { townsNamed, zoneAt } from "./atlas.ts";

/** Other words that people search a zone by. */
const ALSO_KNOWN_AS: Record<string, string> = {
  "America/New_York": "eastern est edt washington boston miami atlanta",
  "America/Chicago": "central cst cdt texas austin dallas houston nashville",
  "America/Denver": "mountain mst mdt salt lake",
  "America/Los_Angeles": "pacific pst pdt san francisco san diego seattle portland",
  "America/Sao_Paulo": "brazil rio",
  "Asia/Kolkata": "india ist calcutta mumbai delhi bengaluru bangalore",
  "Asia/Shanghai": "china beijing",
  "Asia/Tokyo": "japan jst osaka",
  "Europe/Berlin": "germany cet munich hamburg cologne",
  "Europe/London": "uk britain england gmt bst",
  "Europe/Madrid": "spain cet barcelona",
  "Europe/Paris": "france cet lyon marseille",
  "Europe/Rome": "italy cet milan",
};

const folded = (text: string): string =>
  text
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .replace(/[\s_/]+/g, " ")
    .trim();

/** Zones with a word that starts as typed come first, then those of towns of that name, then those that merely contain it. */
export function searchZones(typed: string): string[] {
  const wanted = folded(typed);
  if (!wanted) return Object.keys(ALSO_KNOWN_AS);
  const words = (zone: string): string => ` ${folded(zone)} ${ALSO_KNOWN_AS[zone] ?? ""}`;
  const zones = [...Object.keys(ALSO_KNOWN_AS), ...zoneNames()];
  const matching = (text: string): string[] => zones.filter((zone) => words(zone).includes(text));
  const ofTowns = townsNamed(typed)
    .map(zoneAt)
    .filter((zone) => zones.includes(zone));
  return [...new Set([...matching(` ${wanted}`), ...ofTowns, ...matching(wanted)])];
}
