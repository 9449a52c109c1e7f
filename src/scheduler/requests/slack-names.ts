import type { Services } from "../../services.ts";
import { Engine } from "../engine/engine.ts";
import { type StoredName, storeNames } from "../tables/slack-names.ts";

/** Every process puts the new ids in its catalog at its next look. */
export function saveSlackNames({ engine }: Services, names: StoredName[]): Promise<void> {
  return Engine.transact(engine, async (batch) => {
    await storeNames(batch.tx, names);
    if (names.some(({ id }) => id)) await batch.reloadCatalog();
  });
}
