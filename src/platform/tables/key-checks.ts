// Tables: key_checks.
// One sealed text for each key that secrets may be stored under. A process that cannot open them all has the wrong keys.
import { Refusal } from "../../model/errors.ts";
import type { SecretBox } from "../secrets/box.ts";
import type { Database, Sql } from "../storage/database.ts";
import { everythingSealed } from "./secrets.ts";

const KEY_LOCK = 7_402_019;
const SAMPLE = 200;

export async function keyChecks(sql: Sql): Promise<string[]> {
  return (await sql.query<{ sealed: string }>("select sealed from key_checks")).map(({ sealed }) => sealed);
}

/** For a database that has no checks yet. A few rows may come from a host that had the wrong key, so the most decide. */
async function opensMostSecrets(sql: Sql, box: SecretBox): Promise<boolean> {
  let [seen, opened] = [0, 0];
  for await (const { sealed } of everythingSealed(sql)) {
    if (box.keyOf(sealed)) opened++;
    if (++seen === SAMPLE) break;
  }
  return 2 * opened >= seen;
}

async function addCurrentKey(sql: Sql, box: SecretBox): Promise<void> {
  await sql.query("insert into key_checks (sealed) values ($1)", [box.seal("key check")]);
}

/** Refuses a process that lacks a key in use, and otherwise records its own as being in use. */
export function checkInKey(db: Database, box: SecretBox): Promise<void> {
  return db.transaction(async (tx) => {
    await tx.query("select from pg_advisory_xact_lock($1)", [KEY_LOCK]);
    const keys = (await keyChecks(tx)).map((sealed) => box.keyOf(sealed));
    if (!(keys.length > 0 ? keys.every(Boolean) : await opensMostSecrets(tx, box))) {
      throw new Refusal(
        "invalid",
        `SIGNALBOX_SECRET_KEY is ${box.hasKey ? "not the key that this installation uses" : "not set, but this installation uses one"}. ` +
          "Give every process the same key. While you change it, set the other key as SIGNALBOX_PREVIOUS_SECRET_KEY " +
          'until "signalbox rotate-key" has run. If a key is lost for good, run "signalbox start --forget-other-keys" once.',
      );
    }
    if (box.hasKey && !keys.includes("current")) await addCurrentKey(tx, box);
  });
}

/** From now on a process needs only the current key to start. */
export function forgetOtherKeys(db: Database, box: SecretBox): Promise<void> {
  return db.transaction(async (tx) => {
    await tx.query("select from pg_advisory_xact_lock($1)", [KEY_LOCK]);
    await tx.query("delete from key_checks");
    await addCurrentKey(tx, box);
  });
}
