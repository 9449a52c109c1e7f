import { PGlite } from "@electric-sql/pglite";
import { expect, onTestFinished, test } from "vitest";
import { migrations } from "../../migrations/index.ts";

test("a partition's pause from before sets were stored goes on holding all that it held", async () => {
  const db = await PGlite.create();
  onTestFinished(() => db.close());
  for (const [name, up] of Object.entries(migrations)) {
    if (name.startsWith("009")) {
      await db.exec(`
        insert into partitions (set, key, values, created_at) values
          ('region', 'us', '{}', now()), ('market', 'us', '{}', now());
        insert into pauses (kind, target, starts_at, ends_at, paused_by) values
          ('partition', 'us', now(), null, 'open'), ('partition', 'us', '2020-01-01', '2020-01-02', 'past'),
          ('team', 'us', now(), null, 'team')`);
    }
    await up({ raw: (text: string) => db.exec(text) } as never);
    if (name.startsWith("009")) break;
  }
  const { rows } = await db.query("select paused_by, set from pauses order by id", [], { rowMode: "array" });
  expect(rows).toEqual([
    ["open", "market"],
    ["past", "market"],
    ["team", null],
    ["open", "region"],
  ]);
});
