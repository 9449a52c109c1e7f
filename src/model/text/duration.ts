import { DAY, HOUR, MINUTE, SECOND } from "../clock.ts";

/** "0.4 s", "35 min", "1 h 40 min", "2 d 3 h". */
export function durationText(milliseconds: number): string {
  const length = Math.abs(milliseconds);
  if (length < 9.95 * SECOND) return `${Math.round(length / 100) / 10} s`;
  if (length < 89.5 * SECOND) return `${Math.round(length / SECOND)} s`;
  const minutes = Math.round(length / MINUTE);
  if (minutes < 60) return `${minutes} min`;
  if (minutes * MINUTE < 2 * DAY) return twoUnits(minutes, 60, "h", "min");
  return twoUnits(Math.round(length / HOUR), 24, "d", "h");
}

function twoUnits(count: number, perLarge: number, large: string, small: string): string {
  const rest = count % perLarge;
  return `${Math.floor(count / perLarge)} ${large}${rest > 0 ? ` ${rest} ${small}` : ""}`;
}
