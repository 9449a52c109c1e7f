import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { expect, test } from "vitest";
import { folderWith } from "./project.ts";

const root = fileURLToPath(new URL("../..", import.meta.url));

test("the docs' TypeScript and the examples pass a strict type check", { timeout: 180_000 }, async () => {
  const shown = readdirSync(join(root, "docs"))
    .filter((page) => page.endsWith(".md"))
    .flatMap((page) =>
      [...readFileSync(join(root, "docs", page), "utf8").matchAll(/^```ts\n(.*?)^```/gms)]
        .filter((match) => match[1]!.includes('from "signalbox'))
        .map((match, index) => [`${page}-${index}.mts`, match[1]!]),
    );
  expect(shown.length).toBeGreaterThan(3);
  const config = {
    compilerOptions: {
      strict: true,
      noEmit: true,
      skipLibCheck: true,
      module: "nodenext",
      allowImportingTsExtensions: true,
      types: ["node"],
      typeRoots: [join(root, "node_modules/@types")],
      paths: { signalbox: [join(root, "src/index.ts")], "signalbox/testing": [join(root, "src/testing.ts")] },
    },
    include: ["*.mts", join(root, "examples")],
  };
  const ownJobKey = `import { pipeline } from "signalbox";
    declare module "signalbox" { interface Jobs { dbt: { select: string } } }
    pipeline({ name: "a" }, { own: { dbt: { select: "trips" } }, builtIn: { script: "true" } });
    // @ts-expect-error
    pipeline({ name: "b" }, { own: { dbt: { select: 1 } } });`;
  const dir = folderWith({
    ...Object.fromEntries(shown),
    "own-job-key.mts": ownJobKey,
    "tsconfig.json": JSON.stringify(config),
  });
  const options = { preferLocal: true, localDir: root, reject: false, all: true } as const;
  const { all, exitCode } = await execa("tsc", ["--project", dir], options);
  expect([all, exitCode]).toEqual(["", 0]);
});
