import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import type { Server } from "../scripts/servers.ts";
import type { Fault as SlackFault } from "../sandbox/slack/faults.ts";
import type { Cluster } from "./cluster.ts";
import type { Member } from "./member.ts";
import { moment } from "./project/journal.ts";
import type { Random } from "./random.ts";

export const WEIGHTS = {
  "worker killed": 2,
  "scheduler killed": 2,
  "worker frozen": 2,
  "scheduler frozen": 1,
  "Redis emptied": 4,
  "Redis restarted": 1,
  "Redis unreachable": 1,
  "Postgres restarted": 1,
  "Postgres unreachable": 1,
  "worker cut off from Postgres": 1,
  "Postgres connections silent": 1,
  "Redis connections silent": 1,
  "Slack 429": 2,
  "Slack 500": 2,
  "Slack reply lost": 2,
  "Slack socket dropped": 1,
};

export type FaultName = keyof typeof WEIGHTS;

export interface Fault {
  name: FaultName;
  from: number;
  to: number;
  /** The one process that it struck, if it struck one. */
  pid?: number;
}

async function emptyRedis(url: string): Promise<void> {
  const redis = new Redis(url).on("error", () => {});
  await redis.flushall().finally(() => redis.disconnect());
}

/** Does the faults and records each. They may overlap, but a process or a server suffers one at a time. */
export class Saboteur {
  readonly done: Fault[] = [];
  readonly #cluster: Cluster;
  readonly #random: Random;
  readonly #restarting = new Set<Server>();

  constructor(cluster: Cluster, random: Random) {
    this.#cluster = cluster;
    this.#random = random;
  }

  /** Resolves once the fault is over: with undefined, and at once, if all that it could strike is already struck. */
  async strike(name: FaultName, lasts = this.#random.between(300, 2000)): Promise<Fault | undefined> {
    const { members, servers, lease, slack } = this.#cluster;
    // Drawn whatever the fault, so that one which cannot be done now does not shift those after it.
    const [place, stalls] = [Math.floor(this.#random.between(0, 6)), this.#random.pick([true, false])];
    const pastLease = lease + 500 + lasts;
    const fault: Fault = { name, from: moment(), to: Infinity };

    const record = async (work: () => unknown): Promise<Fault> => {
      this.done.push(fault);
      await work();
      return Object.assign(fault, { to: moment() });
    };
    const onMember = async (kind: string, work: (member: Member) => unknown): Promise<Fault | undefined> => {
      const free = members.filter(
        (member) => member.url && !member.busy && member.options.kind.startsWith(kind),
      );
      const member = free[place % free.length];
      if (!member) return undefined;
      member.busy = true;
      fault.pid = member.replica.pid;
      return record(() => work(member)).finally(() => (member.busy = false));
    };
    const kill = async (member: Member): Promise<void> => {
      await member.kill();
      await sleep(lasts);
      await member.start();
    };
    const freeze = async ({ replica }: Member): Promise<void> => {
      replica.signal("SIGSTOP");
      await sleep(pastLease);
      replica.signal("SIGCONT");
    };
    const cut = async (server: "postgres" | "redis", struck: Member[], length: number): Promise<void> => {
      const mends = struck.map(({ options }) =>
        stalls ? options[server].stall() : options[server].refuse(),
      );
      await sleep(length);
      for (const mend of mends) mend();
    };
    const restart = async (server: Server): Promise<Fault | undefined> => {
      if (this.#restarting.has(server)) return undefined;
      this.#restarting.add(server);
      return record(async () => {
        await server.stop();
        await sleep(lasts);
        await server.start();
        this.#restarting.delete(server);
      });
    };
    const onSlack = (given: SlackFault): Promise<Fault> =>
      record(() => slack.faults.inject("chat.postMessage", given, { times: 1 }));

    switch (name) {
      case "worker killed":
        return onMember("worker", kill);
      case "scheduler killed":
        return onMember("scheduler", kill);
      case "worker frozen":
        return onMember("worker", freeze);
      case "scheduler frozen":
        return onMember("scheduler", freeze);
      case "Redis emptied":
        return this.#restarting.has(servers.redis) ? undefined : record(() => emptyRedis(servers.redisUrl));
      case "Redis restarted":
        return restart(servers.redis);
      case "Redis unreachable":
        return record(() => cut("redis", members, lasts));
      case "Postgres restarted":
        return restart(servers.postgres);
      case "Postgres unreachable":
        return record(() => cut("postgres", members, lasts));
      case "worker cut off from Postgres":
        return onMember("worker", (member) => cut("postgres", [member], pastLease));
      case "Postgres connections silent":
        return onMember("", ({ options }) => options.postgres.silence());
      case "Redis connections silent":
        return onMember("", ({ options }) => options.redis.silence());
      case "Slack 429":
        return onSlack({ rateLimit: 1 });
      case "Slack 500":
        return onSlack({ status: 500 });
      case "Slack reply lost":
        return onSlack({ loseReply: true });
      case "Slack socket dropped":
        return record(() => slack.dropSockets());
    }
  }
}
