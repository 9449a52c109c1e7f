import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { folderWith } from "../definitions/project.ts";
import { examplesIn, ROOT } from "../support/docs.ts";

test("the TypeScript that the docs show compiles in strict mode", { timeout: 240_000 }, async () => {
  const examples = examplesIn("ts", "typescript").filter(({ code }) => code.includes('from "signalbox'));
  expect(examples.length).toBeGreaterThan(5);
  const dir = folderWith({
    ...Object.fromEntries(examples.map(({ where, code }) => [`${where.replace(":", "-")}.mts`, code])),
    "tsconfig.json": JSON.stringify({
      extends: join(ROOT, "tsconfig.json"),
      include: ["."],
      compilerOptions: {
        noEmit: true,
        declaration: false,
        rootDir: "/",
        typeRoots: [join(ROOT, "node_modules/@types")],
        paths: {
          signalbox: [join(ROOT, "src/index.ts")],
          "signalbox/testing": [join(ROOT, "src/testing.ts")],
        },
      },
    }),
  });
  const { all, exitCode } = await execa("tsc", ["-p", dir], { preferLocal: true, all: true, reject: false });
  expect({ all, exitCode }).toEqual({ all: "", exitCode: 0 });
});
