import { createHash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { nodesOf } from "./nodes.ts";

export interface Fixtures {
  record(payload: { blocks: unknown } | { view: unknown }): void;
}

/**
 * Saves accepted Block Kit for `scripts/validate-blocks.ts`. Payloads that differ only in their words
 * share a file, which keeps a whole test run to a number that Slack's rate limit allows.
 */
export function fixturesIn(folder: string | undefined): Fixtures {
  return {
    record(payload) {
      if (!folder) return;
      const shape = [...nodesOf(payload)].map(({ node, pointer }) => [pointer, node.type, Object.keys(node)]);
      const name = createHash("sha256").update(JSON.stringify(shape)).digest("hex").slice(0, 12);
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, `${name}.json`), JSON.stringify(payload, null, 2));
    },
  };
}
