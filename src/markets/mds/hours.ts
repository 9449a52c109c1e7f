import { HOUR } from "../../model/clock.ts";

/** Hours are passed around as the epoch milliseconds at which they start. */
export function hourOf(time: Date | number): number {
  return Math.floor(Number(time) / HOUR) * HOUR;
}

/** The form MDS takes in a query, such as 2027-03-05T14, always in UTC. */
export function formatHour(hour: number): string {
  return new Date(hour).toISOString().slice(0, 13);
}
