import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

// A test that needs more than Node says so in its file name, so that none has to skip itself.
const kinds = ["servers", "browser", "reference", "platforms"];
const filesOf = (kind: string): string => `test/**/*.${kind}.test.ts`;

// What `npm test` runs: the rules, the scheduler and the interfaces to it. The rest is in `npm run test:long`.
const quick = [
  "calendar",
  "cli",
  "definitions",
  "engine",
  "fuzz",
  "http",
  "planner",
  "retention",
  "rules",
  "sandbox",
  "storage",
  "upgrade",
  "values",
].map((folder) => `test/${folder}/**/*.test.ts`);
const needMore = kinds.map(filesOf);

export default defineConfig({
  test: {
    // Most tests wait on a database or a server, so one more worker than cores keeps them all busy.
    maxWorkers: Math.min(availableParallelism() + 1, 6),
    // Each file starts its own app and database; loading the modules afresh as well would double the time.
    isolate: false,
    setupFiles: ["test/support/wording.ts"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 20 } },
    projects: [
      { extends: true, test: { name: "quick", include: quick, exclude: needMore } },
      {
        extends: true,
        test: { name: "long", include: ["test/**/*.test.ts"], exclude: [...quick, ...needMore] },
      },
      ...kinds.map((kind) => ({ extends: true as const, test: { name: kind, include: [filesOf(kind)] } })),
    ],
  },
});
