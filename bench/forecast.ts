// Scores the at-risk forecast on simulated months. Its constants were chosen on seeds 1 to 24.
import { Command } from "commander";
import { table } from "../src/interfaces/cli/print.ts";
import { live } from "./forecast/live.ts";
import { simulateMonth, WORLDS } from "./forecast/month.ts";
import { replay } from "./forecast/replay.ts";
import { COLUMNS, score, type Verdict } from "./forecast/score.ts";
import { positive, someOf } from "./harness/flags.ts";

const { worlds, seed, months, ...flags } = new Command("forecast")
  .addOption(someOf("--worlds <names>", Object.keys(WORLDS)))
  .option("--seed <number>", "of the first month", positive, 2001)
  .option("--months <number>", "in each world", positive, 50)
  .option("--live", "also put each month through the whole application, which takes minutes")
  .parse()
  .opts<{ worlds: (keyof typeof WORLDS)[]; seed: number; months: number; live?: true }>();

const rows: string[][] = [];
for (const world of worlds) {
  const simulated = Array.from({ length: months }, (_, index) => simulateMonth(seed + index, WORLDS[world]));
  rows.push([world, ...score(simulated.map(replay))]);
  if (!flags.live) continue;
  const lived: Verdict[][] = [];
  for (const days of simulated) lived.push(await live(days));
  rows.push([`${world}, live`, ...score(lived)]);
}
console.log(table([["World", ...COLUMNS], ...rows]));
