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
  map: z
    .strictObject({
      tiles: z
        .string()
        .regex(
          /^https?:\/\/[\w.-]+(:\d{1,5})?\/(?=.*\{z\})(?=.*\{x\})(?=.*\{y\})\S+$/,
          "expected an address such as https://tiles.example.com/{z}/{x}/{y}.png",
        )
        .refine((address) => URL.canParse(address), "expected a valid address"),
      attribution: z.string().default(""),
    })
    .optional()
    .describe("A tile server for the console's maps. Without one, they load nothing from outside"),
};

declare module "../model/settings.ts" {
  interface Settings {
    mds: z.output<typeof marketSettings.mds>;
    map?: z.output<typeof marketSettings.map>;
  }
}
