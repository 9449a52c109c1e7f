import { randomUUID } from "node:crypto";
import { expect, onTestFinished } from "vitest";
import { pipeline, type PipelineOptions } from "../../src/definitions/typescript-api.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import type { AlertKind } from "../../src/model/subscription.ts";
import { postEvent, trigger } from "../../src/operations/runs/trigger.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { subscribe } from "../../src/operations/alerts/subscriptions.ts";
import type { TestStorage } from "../support/database.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { type Message, startSlack, textOf } from "../support/slack.ts";

const SETTINGS = `
admins: [U0ADMIN]
operators: [S0OPS]
channels: { alerts: C0ALERTS }
email: { from: alerts@example.com }
`;

/** `waits`: its task ends when `finish` is called, so the clock can move while it runs. */
export type Sketch = PipelineOptions & { waits?: boolean; retries?: number };

export interface HubOptions {
  now?: string;
  servers?: boolean;
  storage?: TestStorage;
  env?: Record<string, string>;
  slack?: Parameters<typeof startSlack>[0];
}

/** Signalbox and the Slack sandbox on one clock. Each pipeline has the task `load`, which throws what `errors` holds for it. */
export async function openHub(
  sketches: Sketch[],
  { now = "2027-02-01T00:30Z", env, servers, storage, slack: options }: HubOptions = {},
) {
  const errors = new Map<string, string | (() => string | undefined)>();
  const pipelines = sketches.map(({ waits, retries, ...sketch }) =>
    pipeline(sketch, ({ task }) =>
      waits
        ? task("load", { event: sketch.name })
        : task("load", { retries }, async ({ partition }) => {
            const fault = errors.get(`${sketch.name}/${partition?.key}`) ?? errors.get(sketch.name);
            const error = typeof fault === "function" ? fault() : fault;
            if (error) throw new Error(error);
          }),
    ),
  );
  let clock = { now: () => new Date(now) };
  const slack = await startSlack({ ...options, clock: { now: () => clock.now() } });
  const box = await startTestSignalbox({
    pipelines,
    now,
    servers,
    storage,
    files: { "signalbox.yml": SETTINGS },
    env: { ...slack.env, ...env },
  });
  clock = box.clock;
  return {
    box,
    slack,
    errors,
    alerts: (channel = "C0ALERTS") => slack.messages(channel).map(textOf),
    thread: (channel = "C0ALERTS") =>
      slack.messages(channel).flatMap((parent) => slack.thread(parent).map(textOf)),
    async at(time: string) {
      await box.moveTo(time);
      await box.settle();
    },
    async run(name: string, partition?: string) {
      const { run } = await trigger(box.services, SYSTEM, { pipeline: name, partition });
      await box.settle();
      return run;
    },
    async mend(name: string) {
      errors.delete(name);
      const failed = (await box.runs(name)).filter(({ state }) => state === "failed");
      await rerun(box.services, SYSTEM, { runIds: failed.map(({ id }) => id) });
      await box.settle();
    },
    async finish(name: string, status: "succeeded" | "failed" = "succeeded") {
      await postEvent(box.services, SYSTEM, { name, id: randomUUID(), status });
      await box.settle();
    },
    follow: (recipient: string, topic: string, ...kinds: AlertKind[]) =>
      subscribe(box.services, SYSTEM, { recipient, topics: [topic], kinds }),
    deadlines: (name: string) =>
      box.services.db.query("select * from deadlines where pipeline = $1 order by due_at, task", [name]),
    async close() {
      await box.stop();
      await slack.close();
    },
  };
}

/** Alerts and edits of earlier tests may still be arriving. Only a private reply is the answer to a command. */
export const isAnswer = ({ ephemeralTo }: Message) => !!ephemeralTo;

export type Hub = Awaited<ReturnType<typeof openHub>>;

/** A hub for one test, in which Slack must find no fault with any message. */
export async function startHub(sketches: Sketch[], options?: HubOptions): Promise<Hub> {
  const hub = await openHub(sketches, options);
  onTestFinished(async () => {
    const { refusals } = hub.slack;
    await hub.close();
    expect(
      refusals.filter(({ error = "" }) => !["channel_not_found", "ratelimited"].includes(error)),
    ).toEqual([]);
  });
  return hub;
}

/** Each call gives the people whom Slack has notified since the last, once for each direct message or mention. */
export function watchPings({ slack }: Hub): () => string[] {
  const all = () => [
    ...slack.state.messages.all
      .filter(({ channel, ephemeralTo }) => channel.startsWith("D") && !ephemeralTo)
      .map(({ channel, ts }) => ({ id: `${channel} ${ts}`, people: [channel.replace("D", "U")] })),
    ...slack.pings
      .filter(({ channel }) => !channel.startsWith("D"))
      .map(({ channel, ts, target }) => ({
        id: `${channel} ${ts} ${target}`,
        people: slack.workspace.groups.get(target)?.members ?? [target],
      })),
  ];
  const seen = new Set(all().map(({ id }) => id));
  return () =>
    all()
      .filter(({ id }) => !seen.has(id) && seen.add(id))
      .flatMap(({ people }) => people)
      .sort();
}
