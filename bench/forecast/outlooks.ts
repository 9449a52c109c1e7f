import { forecasting, type Outlook, type Step } from "../../src/alerts/forecast/critical-path.ts";

/** The forecast in one go, where nothing else is waiting for the process. */
export function outlooks(steps: Step[], now: number): Map<Step, Outlook> {
  for (const work = forecasting(steps, now); ;) {
    const { done, value } = work.next();
    if (done) return value;
  }
}
