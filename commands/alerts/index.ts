import type { Feature } from "../../src/slack/feature.ts";

export const alertsFeature: Feature = {};
