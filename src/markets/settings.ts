import { z } from "zod";
import * as field from "../definitions/schemas/fields.ts";

export const marketSettings = {
  mds: z
    .strictObject({
      allowHosts: field
        .listOf(z.string().min(1))
        .default([])
        .describe("Hosts that may be private, or plain http"),
      concurrentRequests: field.wholeNumber(1, 1000).default(4),
      requestsPerSecond: z.number().positive().max(10_000).default(10),
    })
    .prefault({})
    .describe("For each operator"),
};

declare module "../model/settings.ts" {
  interface Settings {
    mds: z.output<typeof marketSettings.mds>;
  }
}
