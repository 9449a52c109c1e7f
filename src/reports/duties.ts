import { MINUTE, SECOND } from "../model/clock.ts";
import type { Duty } from "../model/duty.ts";
import { pruneLeftovers, pruneRunDetails } from "../scheduler/index.ts";
import type { Services } from "../services.ts";
import { publishEditions } from "./publish.ts";
import { tallyFinishedRuns, untallyChangedRuns } from "./tallies.ts";
import { talliesReader } from "./tally-reader.ts";

export function reportDuties(services: Services): Duty[] {
  const { db } = services;
  return [
    {
      name: talliesReader.name,
      role: "scheduler",
      every: 30 * SECOND,
      async pass(now) {
        await untallyChangedRuns(db);
        return (await tallyFinishedRuns(db)) ? now : undefined;
      },
    },
    { name: "editions", role: "scheduler", every: MINUTE, pass: (now) => publishEditions(services, now) },
    {
      name: "retention",
      role: "scheduler",
      every: 10 * MINUTE,
      pass: async (now) =>
        (await pruneRunDetails(services, now)) || (await pruneLeftovers(services, now)) ? now : undefined,
    },
  ];
}
