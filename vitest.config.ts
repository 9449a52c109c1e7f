import { defineConfig } from "vitest/config";

// A test that needs more than Node says so in its file name, so that none has to skip itself.
const kinds = ["servers", "browser", "reference", "platforms"];
const filesOf = (kind: string): string => `test/**/*.${kind}.test.ts`;

export default defineConfig({
  test: {
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 20 } },
    projects: [
      { extends: true, test: { name: "core", include: ["test/**/*.test.ts"], exclude: kinds.map(filesOf) } },
      ...kinds.map((kind) => ({ extends: true as const, test: { name: kind, include: [filesOf(kind)] } })),
    ],
  },
});
