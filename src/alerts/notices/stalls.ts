// Tells the admins when ready work is not moving, and when it moves again.
import { randomUUID } from "node:crypto";
import { later, MINUTE, SECOND } from "../../model/clock.ts";
import type { Duty } from "../../model/duty.ts";
import type { Message } from "../../model/message.ts";
import { enqueue, hashOf } from "../../platform/outbox/enqueue.ts";
import { slackClient, slackIsOn } from "../../platform/slack/client.ts";
import { directoryOf, isGroupId } from "../../platform/slack/directory.ts";
import { isUnavailable, type Transaction, watchSql } from "../../platform/storage/database.ts";
import { databaseProblem, readyWork } from "../../scheduler/index.ts";
import { addStall, claimWatch, removeStalls, toldStalls } from "../../scheduler/tables/health.ts";
import type { Services } from "../../services.ts";

const LOOK_EVERY = 5 * SECOND;

/** Or, with no admins, the alert channel. */
export function adminsOf({ project }: Services): string[] {
  const { admins, channels } = project.settings;
  return admins.length > 0 ? admins : channels.alerts ? [channels.alerts] : [];
}

/**
 * One process watches at a time. It is chosen while Postgres works, so that when Postgres is the cause, and nothing
 * can be agreed or stored, there is still exactly one to tell Slack.
 */
export class StallWatch {
  readonly #services: Services;
  readonly #patience: number;
  readonly #id = randomUUID();
  /** Unset until it has first asked. */
  #watching: boolean | undefined;
  /** Times are of the monotonic clock. */
  #stuck = new Map<string, { mark: string; since: number }>();
  #outage: { since: number; told: Set<string> } | undefined;

  /** `patience` is how many milliseconds a restart, a failover or a short lock may take unremarked. */
  constructor(services: Services, patience = MINUTE) {
    this.#services = services;
    this.#patience = patience;
  }

  async look(): Promise<void> {
    const sql = watchSql(this.#services.db);
    const problem = await databaseProblem(sql);
    if (problem) return this.#noteOutage(problem);
    try {
      await this.#endOutage();
      // A new process takes over at once, since the watcher may be the one that it replaces.
      this.#watching = await claimWatch(sql, this.#id, this.#watching === undefined);
      if (this.#watching) await this.#lookAtWork();
      else this.#stuck.clear();
    } catch (error) {
      // The next look finds the cause.
      if (!isUnavailable(error)) throw error;
    }
  }

  async #noteOutage(cause: string): Promise<void> {
    const services = this.#services;
    // Work that waited for Postgres gets its full time to start moving afterwards.
    this.#stuck.clear();
    const { since, told } = (this.#outage ??= { since: performance.now(), told: new Set() });
    const lasted = performance.now() - since;
    if (!this.#watching || lasted < this.#patience) return;
    const message = services.render.stallMessage([cause], lasted);
    const unsent = (err: unknown): string[] => {
      services.log.warn({ err }, "An admin could not be told that work has stopped");
      return [];
    };
    for (const admin of adminsOf(services)) {
      const people = isGroupId(admin) ? await directoryOf(services).membersOf(admin).catch(unsent) : [admin];
      for (const channel of people.filter((one) => !told.has(one))) {
        const client = await slackClient(services);
        await client.chat.postMessage({ channel, ...message }).then(() => told.add(channel), unsent);
      }
    }
  }

  async #endOutage(): Promise<void> {
    const { db, render } = this.#services;
    if (this.#outage?.told.size) {
      const { since, told } = this.#outage;
      const message = render.stallOverMessage(["database"], performance.now() - since);
      await db.transaction((tx) => this.#tell(tx, [...told], `over ${this.#id} ${since}`, message));
    }
    this.#outage = undefined;
  }

  async #lookAtWork(): Promise<void> {
    const { db, clock, render } = this.#services;
    const ready = await readyWork(this.#services);
    const at = performance.now();
    const suspects = ready.filter(({ cause }) => cause);
    this.#stuck = new Map(
      suspects.map(({ subject, mark, certain }) => {
        const before = this.#stuck.get(subject);
        return [subject, { mark, since: before && (certain || before.mark === mark) ? before.since : at }];
      }),
    );
    const told = await toldStalls(db);
    const lasted = ({ subject }: { subject: string }): number => at - this.#stuck.get(subject)!.since;
    const begun = suspects.filter(
      (one) => lasted(one) >= this.#patience && !told.some(({ subject }) => subject === one.subject),
    );
    const over = told.filter(
      ({ subject, mark }) =>
        !ready.some((one) => one.subject === subject && (one.certain || one.mark === mark)),
    );
    if (begun.length + over.length === 0) return;

    const now = clock.now();
    const admins = adminsOf(this.#services);
    await db.transaction(async (tx) => {
      const fresh = [];
      for (const one of begun)
        if (await addStall(tx, { ...one, since: later(now, -lasted(one)) })) fresh.push(one);
      if (fresh.length > 0) {
        const message = render.stallMessage(
          fresh.map(({ cause }) => cause!),
          Math.max(...fresh.map(lasted)),
        );
        await this.#tell(tx, admins, `begun ${this.#id} ${at}`, message);
      }
      const ended = await removeStalls(
        tx,
        over.map(({ subject }) => subject),
      );
      if (ended.length > 0) {
        const longest = Math.max(...ended.map(({ since }) => +now - +since));
        const message = render.stallOverMessage(
          ended.map(({ subject }) => subject),
          longest,
        );
        await this.#tell(tx, admins, `over ${this.#id} ${at}`, message);
      }
    });
  }

  #tell(tx: Transaction, recipients: string[], about: string, message: Message): Promise<void> {
    const once = { message, priority: "alert", mode: "once" } as const;
    return enqueue(
      this.#services,
      tx,
      recipients.map((to) => ({ ...once, key: `stall:${hashOf(about)}:${to}`, to })),
    );
  }
}

/** It runs with the slack role, so that a dead scheduler is told of too. */
export function stallsDuty(services: Services): Duty {
  const watch = new StallWatch(services);
  let lastLook = -Infinity;
  return {
    name: "stalls",
    role: "slack",
    every: LOOK_EVERY,
    async pass() {
      // Stalls are measured in real time, so a clock that is moved by hand needs no extra looks.
      if (!slackIsOn(services) || performance.now() - lastLook < LOOK_EVERY / 2) return undefined;
      lastLook = performance.now();
      await watch.look();
      return undefined;
    },
  };
}
