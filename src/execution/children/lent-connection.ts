import type pg from "pg";
import { SECOND } from "../../model/clock.ts";

// Everything else waits meanwhile, the task's own timeout included.
const LONGEST_SILENCE = 20 * SECOND;
const AS_TEXT = { getTypeParser: () => (text: string) => text } as pg.CustomTypesConfig;

/** The embedded database has one connection, so a child borrows the worker's: from a statement until it gives it back. */
export class LentConnection {
  readonly #pool: pg.Pool;
  #client: pg.PoolClient | undefined;
  #takenBack = false;
  #silence: NodeJS.Timeout | undefined;
  #last: Promise<unknown> = Promise.resolve();

  constructor(pool: pg.Pool) {
    this.#pool = pool;
  }

  /** Cells stay text, for the child to read as its caller asked. */
  query = (text: string, values: unknown[] | undefined): Promise<unknown> =>
    this.#inOrder(async () => {
      if (this.#takenBack)
        throw new Error(
          `A transaction did nothing for ${LONGEST_SILENCE / SECOND} s, so it was rolled back.`,
        );
      this.#client ??= await this.#pool.connect();
      try {
        const results = await this.#client.query({ text, values, rowMode: "array", types: AS_TEXT });
        return [results]
          .flat()
          .map(({ command, rowCount, fields, rows }) => ({ command, rowCount, fields, rows }));
      } finally {
        clearTimeout(this.#silence);
        this.#silence = setTimeout(() => void this.#end(true), LONGEST_SILENCE);
      }
    });

  giveBack = (): Promise<void> => this.#end(false);

  #end(takenBack: boolean): Promise<void> {
    return this.#inOrder(async () => {
      clearTimeout(this.#silence);
      const client = this.#client;
      [this.#client, this.#takenBack] = [undefined, takenBack];
      await client?.query("rollback").catch(() => {});
      client?.release();
    });
  }

  #inOrder<Result>(step: () => Promise<Result>): Promise<Result> {
    const result = this.#last.then(step);
    this.#last = result.catch(() => {});
    return result;
  }
}
