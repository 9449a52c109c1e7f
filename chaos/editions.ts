import { appendFile, cp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { DAY } from "../src/model/clock.ts";
import { CLOSED_DAYS } from "./project/shapes.ts";

/** The dates that the load's calendar closes. */
export function closedDates(firstDay: Date): string[] {
  return CLOSED_DAYS.map((day) => new Date(firstDay.getTime() + day * DAY).toISOString().slice(0, 10));
}

/** Writes the project as it is after this many upgrades, and gives the settings that go with it. */
export async function writeEdition(
  dir: string,
  firstDay: Date,
  edition: number,
): Promise<Record<string, string>> {
  const project = join(dir, `project-${edition}`);
  await cp(join(import.meta.dirname, "project"), project, { recursive: true });
  await writeFile(join(project, "edition.ts"), `export const EDITION = ${edition};\n`);
  const calendars = { office: { weekend: [], closed: closedDates(firstDay) } };
  await appendFile(join(project, "signalbox.yml"), `calendars: ${JSON.stringify(calendars)}\n`);
  return { SIGNALBOX_DIR: project, [`CHAOS_SINCE_${edition}`]: "set" };
}
