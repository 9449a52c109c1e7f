import type { Duty } from "../model/duty.ts";
import type { Services } from "../services.ts";
import { progressReader } from "./progress-reader.ts";

export function progressDuty(_services: Services): Duty {
  return { name: progressReader.name, role: "slack", pass: async () => undefined };
}
