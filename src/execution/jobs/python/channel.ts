import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { createInterface } from "node:readline";
import type { JobContext } from "../../../definitions/job-type.ts";
import { SECOND } from "../../../model/clock.ts";
import { messageOf, PermanentError } from "../../../model/errors.ts";
import { type Json, parseJson, stringifyJson } from "../../../model/json.ts";
import { settlesWithin } from "../../../platform/within.ts";

/** The worker's side of `import signalbox`. */
export interface Channel {
  /** The class of a `PermanentError` that nothing caught. */
  permanent?: string;
  /** Reads what is still on its way. */
  close(): Promise<void>;
}

/** What `signalbox.run` holds. */
function runOf(context: JobContext<unknown>): object {
  const { run, task, attempt, key, date, zone, slot, period, previous, partition, params, vars } = context;
  const { previousRun, parent, cursor, item = null, index = null, followed = null } = context;
  const what = { id: run.id, pipeline: run.pipeline, generation: run.generation, started_by: run.startedBy };
  const when = { date, zone, slot, period, previous, previous_run: previousRun, is_latest: context.isLatest };
  return {
    ...what,
    task,
    attempt,
    key,
    ...when,
    partition,
    params,
    vars,
    parent,
    item,
    index,
    cursor,
    followed,
  };
}

export async function openChannel(path: string, context: JobContext<unknown>): Promise<Channel> {
  const connections = new Set<Socket>();
  let saving: Promise<unknown> = Promise.resolve();
  const answers: Record<string, (value: Json) => unknown> = {
    hello: () => null,
    run: () => runOf(context),
    checkpoint: () => context.checkpoint.value,
    // One after another, so that the last to return is the one that is kept.
    save: (value) => (saving = saving.catch(() => {}).then(() => context.checkpoint.save(value))),
    permanent: (name) => (channel.permanent = name as string),
  };

  async function hear(line: string, connection: Socket): Promise<void> {
    const [verb, value] = parseJson<[string, Json]>(line);
    if (verb === "progress") {
      const [done, total, text] = (value as Json[]).map((part) => part ?? undefined);
      const count = (part: unknown): number | undefined => (part === undefined ? part : Number(part));
      return context.progress({ done: count(done), total: count(total), text: text as string | undefined });
    }
    try {
      connection.write(`${stringifyJson({ value: await answers[verb]!(value) })}\n`);
    } catch (error) {
      const permanent = error instanceof PermanentError;
      connection.write(`${JSON.stringify({ error: messageOf(error), permanent })}\n`);
    }
  }

  const server = createServer((connection) => {
    connections.add(connection);
    connection.on("close", () => connections.delete(connection));
    // A task that is killed leaves half a line, or is not there for its answer.
    createInterface({ input: connection })
      .on("error", () => {})
      .on("line", (line) => void hear(line, connection).catch(() => {}));
    connection.on("error", () => {});
  });
  const channel: Channel = {
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      if (connections.size > 0) await settlesWithin(closed, SECOND);
      for (const connection of connections) connection.destroy();
      await saving.catch(() => {});
    },
  };
  await once(server.listen(path), "listening");
  return channel;
}
