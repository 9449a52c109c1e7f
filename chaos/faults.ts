import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Fault as SlackFault } from "../sandbox/slack/faults.ts";
import { DAY, MINUTE, SECOND } from "../src/model/clock.ts";
import type { Cluster } from "./cluster.ts";
import { writeEdition } from "./editions.ts";
import { grouped } from "./evidence.ts";
import type { Load } from "./load.ts";
import type { Member } from "./member.ts";
import { runsScript } from "./orphans.ts";
import { moment } from "./project/journal.ts";
import { LAST_EDITION, type Misdeed, PADDING } from "./project/shapes.ts";
import type { Random } from "./random.ts";
import { holdsWithin, until } from "./until.ts";

export const WEIGHTS = {
  "worker killed": 3,
  "worker killed amid a script": 1,
  "scheduler killed": 4,
  "worker frozen": 4,
  "scheduler frozen": 2,
  "worker frozen amid large parameters": 1,
  "rolling restart": 1,
  "clock a day ahead": 2,
  "clock a day behind": 2,
  "Redis emptied": 8,
  "Redis restarted": 2,
  "Redis unreachable": 2,
  "Redis failed over": 2,
  "Redis connections silent": 2,
  "Postgres restarted": 2,
  "Postgres unreachable": 2,
  "Postgres read-only": 1,
  "Postgres locked, with statement_timeout": 1,
  "Postgres locked, with lock_timeout": 1,
  "Postgres failed over": 1,
  "Postgres connections silent": 2,
  "worker cut off from Postgres": 2,
  "Slack 429": 4,
  "Slack 500": 4,
  "Slack reply lost": 4,
  "Slack socket dropped": 2,
  "code exits": 1,
  "code rejects": 1,
  "code crashes": 1,
  "code hoards": 1,
  "code blocks": 1,
  "code ignores-signal": 1,
};

export type FaultName = keyof typeof WEIGHTS;

export interface Fault {
  name: FaultName;
  from: number;
  to: number;
  /** The one process that it may cost its leases. */
  pid?: number;
}

const LOCKED_TABLES = ["tasks", "runs"];
/** Together they are more than the kernel's buffers hold, so that Postgres is left half-way through sending them. */
const HEAVY_RUNS = 48;

/** Does the faults and records each. They may overlap, but a process or a server suffers one at a time. */
export class Saboteur {
  readonly done: Fault[] = [];
  readonly #cluster: Cluster;
  readonly #load: Load;
  readonly #random: Random;
  readonly #taken = new Set<unknown>();

  constructor(cluster: Cluster, load: Load, random: Random) {
    this.#cluster = cluster;
    this.#load = load;
    this.#random = random;
  }

  /** Resolves once the fault is over. It gives undefined if it could not be done, as when its target is already struck. */
  async strike(name: FaultName, given?: number): Promise<Fault | undefined> {
    const { members, postgres, redis, lease, slack } = this.#cluster;
    // Drawn whatever the fault, so that one which cannot be done now does not shift those after it.
    const [brief, place] = [this.#random.between(300, 2000), Math.floor(this.#random.between(0, 6))];
    const stalls = this.#random.pick([true, false]);
    const lasts = given ?? brief;
    const pastLease = lease + 500 + lasts;
    // One in three outlasts every lease.
    const spell = given ?? (place % 3 === 0 ? pastLease : lasts);
    const fault: Fault = { name, from: Infinity, to: Infinity };

    const record = async (work: () => unknown): Promise<Fault> => {
      this.done.push(Object.assign(fault, { from: moment() }));
      await work();
      return Object.assign(fault, { to: moment() });
    };
    const withMember = async (kind: string, work: (member: Member) => Promise<Fault | undefined>) => {
      const free = members.filter(
        (member) => member.url && !member.busy && member.options.kind.startsWith(kind),
      );
      const member = free[place % free.length];
      if (!member) return undefined;
      member.busy = true;
      return work(member).finally(() => (member.busy = false));
    };
    const harm = (member: Member, work: (member: Member) => unknown): Promise<Fault> => {
      fault.pid = member.replica.pid;
      return record(() => work(member));
    };
    const onMember = (kind: string, work: (member: Member) => unknown) =>
      withMember(kind, (member) => harm(member, work));
    const onServer = (server: unknown, work: () => unknown) => this.#alone(server, () => record(work));
    const onSlack = (sent: SlackFault) =>
      record(() => slack.faults.inject("chat.postMessage", sent, { times: 1 }));

    const kill = async (member: Member): Promise<void> => {
      await member.kill();
      await sleep(lasts);
      await member.start();
    };
    const freeze = async ({ replica }: Member, length = pastLease): Promise<void> => {
      replica.signal("SIGSTOP");
      await sleep(length);
      replica.signal("SIGCONT");
    };
    const cut = async (server: "postgres" | "redis", struck: Member[], length: number): Promise<void> => {
      const mends = struck.map(({ options }) =>
        stalls ? options[server].stall() : options[server].refuse(),
      );
      await sleep(length);
      for (const mend of mends) mend();
    };
    const stepClock = (step: number) =>
      withMember("", (member) =>
        record(async () => {
          member.setClock(step);
          await sleep(2 * SECOND + lasts);
          member.setClock(0);
        }),
      );

    switch (name) {
      case "worker killed":
        return onMember("worker", kill);
      case "worker killed amid a script":
        return withMember("worker", async (member) => {
          for (const _ of members) this.#load.trigger("shell");
          const caught = await holdsWithin(8 * SECOND, () => runsScript(this.#cluster, member.replica.pid));
          return caught ? harm(member, kill) : undefined;
        });
      case "scheduler killed":
        return onMember("scheduler", kill);
      case "worker frozen":
        return onMember("worker", freeze);
      case "scheduler frozen":
        return onMember("scheduler", freeze);
      case "worker frozen amid large parameters":
        return this.#alone(name, () =>
          onMember("worker", async (member) => {
            const mend = await this.#flood(member);
            await freeze(member, 12 * SECOND).finally(mend);
          }),
        );
      case "rolling restart":
        return onServer(name, () => this.#roll(place));
      case "clock a day ahead":
        return stepClock(DAY);
      case "clock a day behind":
        return stepClock(-DAY);
      case "Redis emptied":
        return onServer(redis, () => redis.empty());
      case "Redis restarted":
        return onServer(redis, () => redis.restart(lasts));
      case "Redis unreachable":
        return record(() => cut("redis", members, lasts));
      case "Redis failed over":
        return onServer(redis, () => redis.failOver(brief));
      case "Redis connections silent":
        return withMember("", ({ options }) => record(() => options.redis.silence()));
      case "Postgres restarted":
        return onServer(postgres, () => postgres.restart(lasts));
      case "Postgres unreachable":
        return record(() => cut("postgres", members, lasts));
      case "Postgres read-only":
        return onServer(postgres, () => postgres.readOnly(spell));
      case "Postgres locked, with statement_timeout":
        return onServer(postgres, () => postgres.lock(LOCKED_TABLES[place % 2]!, "statement_timeout", spell));
      case "Postgres locked, with lock_timeout":
        return onServer(postgres, () => postgres.lock(LOCKED_TABLES[place % 2]!, "lock_timeout", spell));
      case "Postgres failed over":
        return this.#alone(postgres, async () => {
          const failOver = await postgres.prepareFailover();
          return record(() => failOver(spell));
        });
      case "Postgres connections silent":
        return onMember("", ({ options }) => options.postgres.silence());
      case "worker cut off from Postgres":
        // Long enough to be taken for dead even just after an outage.
        return onMember("worker", (member) => cut("postgres", [member], pastLease + 2 * SECOND));
      case "Slack 429":
        return onSlack({ rateLimit: 1 });
      case "Slack 500":
        return onSlack({ status: 500 });
      case "Slack reply lost":
        return onSlack({ loseReply: true });
      case "Slack socket dropped":
        return record(() => slack.dropSockets());
      case "code exits":
      case "code rejects":
      case "code crashes":
      case "code hoards":
      case "code blocks":
      case "code ignores-signal":
        return this.#alone(name, async () =>
          (await this.#provoke(name.slice("code ".length) as Misdeed)) ? record(() => {}) : undefined,
        );
    }
  }

  async #alone(target: unknown, work: () => Promise<Fault | undefined>): Promise<Fault | undefined> {
    if (this.#taken.has(target)) return undefined;
    this.#taken.add(target);
    return work().finally(() => this.#taken.delete(target));
  }

  /** False if the code never got as far as its misdeed, as when its timeout passed during an outage. */
  async #provoke(misdeed: Misdeed): Promise<boolean> {
    const { journal, sql } = this.#cluster;
    const { ticket } = this.#load.trigger(misdeed);
    const begun = (): boolean => existsSync(join(journal, `flag-${ticket}`));
    const ended = async (): Promise<boolean> => {
      const run = this.#load.accepted.findLast((one) => one.ticket === ticket)?.run ?? 0;
      await sleep(SECOND);
      const text = "select from runs where id = $1 and finished_at is not null";
      return (await sql.query(text, [run]).catch(() => [])).length > 0;
    };
    await holdsWithin(2 * MINUTE, () => begun() || ended());
    return begun();
  }

  /**
   * Has many tasks with large parameters wait in Redis, lets this worker at them first, and stalls its link to Postgres
   * as it reads them. The result mends the link.
   */
  async #flood(worker: Member): Promise<() => void> {
    const { postgres } = worker.options;
    const others = this.#cluster.members.filter((one) => one.options.kind === "worker" && one !== worker);
    const [admit, ...admitOthers] = [worker, ...others].map(({ options }) => options.redis.stall());
    const padding = "x".repeat(PADDING);
    const asked = Array.from({ length: HEAVY_RUNS }, () => this.#load.trigger("heavy", { padding }).answered);
    await Promise.race([Promise.all(asked), sleep(6 * SECOND)]);
    // Claims that pile up behind the first share one transaction, and so one reply.
    const release = postgres.stall();
    admit!();
    await sleep(1.5 * SECOND);
    let received = 0;
    await new Promise<void>((resolve) => {
      postgres.onReply = (bytes) => (received += bytes.length) > 5 * PADDING && resolve();
      setTimeout(resolve, 3 * SECOND);
      release();
    });
    postgres.onReply = undefined;
    for (const mend of admitOthers) mend();
    return postgres.stall();
  }

  /** Upgrades the project to its next edition. Schedulers and workers roll side by side, as two deployments do. */
  async #roll(first: number): Promise<void> {
    const { members, dir, firstDay } = this.#cluster;
    const edition = Math.min(this.#load.edition + 1, LAST_EDITION);
    const settings = await writeEdition(dir, firstDay, edition);
    const deployments = grouped(
      [...members.slice(first), ...members.slice(0, first)],
      ({ options }) => options.kind,
    );
    await Promise.all([...deployments.values()].map((some) => this.#replace(some, settings, edition)));
  }

  /** Starts a successor for each in turn, while the old process drains. */
  async #replace(members: Member[], settings: Record<string, string>, edition: number): Promise<void> {
    const left = new Set(members);
    const drains: Promise<unknown>[] = [];
    const next = (): Member | undefined => [...left].find(({ url, busy }) => url && !busy);
    while (left.size > 0) {
      await until("a process can be restarted", next);
      const member = next();
      if (!member) continue;
      left.delete(member);
      member.busy = true;
      member.options.env = { ...member.options.env, ...settings };
      const [drained, started] = [member.drain(), member.start()];
      // The two processes share their links, so a fault for one would strike the other unrecorded.
      drains.push(Promise.all([drained, started]).then(() => (member.busy = false)));
      await started;
      this.#load.upgrade(edition);
    }
    await Promise.all(drains);
  }
}
