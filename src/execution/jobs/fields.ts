import { z } from "zod";

// Settings that several job types share.

export const connectionName = z.string().min(1).describe("The name of a connection in signalbox.yml");

export const observe = z
  .boolean()
  .optional()
  .describe("Track a job that something else starts, and never stop it");

export const webAddress = z
  .url({ protocol: /^https?$/, error: "Give an address that starts with http:// or https://" })
  .refine((url) => !/^\w+:\/\/[^/]*@/.test(url), "Give the user name and password as settings of their own");
