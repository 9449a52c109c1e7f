// The program that a worker starts to run a project's code in.

import * as api from "./definitions/api.ts";
import { serveWorker } from "./execution/children/inside/serve.ts";
import { useNetworkSettings } from "./platform/network/outbound.ts";

useNetworkSettings(process.env);

// Onboarding brings in the whole markets extension, which would double every child's start.
serveWorker(async (texts) =>
  texts?.every((text) => !text.includes("onboardCity")) ? api : import("./index.ts"),
);
