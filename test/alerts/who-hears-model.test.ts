import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { SYSTEM, type Actor } from "../../src/model/permissions.ts";
import { later, MINUTE } from "../../src/model/clock.ts";
import { home } from "../../src/operations/reports/daily.ts";
import { acknowledge, editIncident, listIncidents } from "../../src/operations/alerts/incidents.ts";
import { mute, unmute } from "../../src/operations/alerts/mutes.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { unsubscribe } from "../../src/operations/alerts/subscriptions.ts";
import { openHub, watchPings, type Hub } from "./hub.ts";

const [OWNER, ON_CALL, SECOND_LINE, FOLLOWER, CHANNEL] = [
  "U0OWNER",
  "U0ONCALL",
  "U0ANA",
  "U0MEMBER",
  "C0DATA",
];
/** Owns the report that needs each story's first run, and is due this many minutes after it. */
const [DEPENDANT, DUE] = ["U0GUEST", 35];
const PEOPLE = [OWNER, ON_CALL, SECOND_LINE, FOLLOWER, DEPENDANT];
const STEPS = [
  { after: 15, to: "S0ONCALL", reaches: ON_CALL },
  { after: 45, to: SECOND_LINE, reaches: SECOND_LINE },
];

const reader = fc.constantFrom(...PEOPLE, CHANNEL);
const muter = fc.constantFrom(...PEOPLE, CHANNEL, "everyone");
const plain = <Kind extends string>(kind: Kind) => fc.constant({ kind, who: "" });
const event = fc.oneof(
  { weight: 3, arbitrary: fc.record({ kind: fc.constant("subscribe"), who: reader }) },
  { weight: 2, arbitrary: fc.record({ kind: fc.constant("unsubscribe"), who: reader }) },
  { weight: 3, arbitrary: fc.record({ kind: fc.constant("mute"), who: muter }) },
  { weight: 2, arbitrary: fc.record({ kind: fc.constant("unmute"), who: muter }) },
  { weight: 5, arbitrary: plain("fail") },
  { weight: 6, arbitrary: plain("wait") },
  { weight: 3, arbitrary: plain("rerun") },
  { weight: 1, arbitrary: plain("succeed") },
  { weight: 1, arbitrary: plain("acknowledge") },
  { weight: 1, arbitrary: plain("close") },
);
type Event = typeof event extends fc.Arbitrary<infer Value> ? Value : never;

interface Incident {
  openedAt: number;
  acknowledged: false | "by hand" | "by a rerun";
  rerunning: boolean;
  deadline: "at risk" | "missed" | undefined;
  lastRerunNews: number;
  escalated: Set<string>;
  /** Who has its message, and which of them were muted when last looked at. */
  told: Set<string>;
  hushed: Set<string>;
}

/** Who should hear what, as docs/alerts.md puts it, for a pipeline and its dependant. Times are in minutes. */
class Model {
  now = 0;
  subscribed = new Set<string>();
  mutes = new Map<string, number>();
  incident: Incident | undefined;
  hasFailed = false;
  reportIsFresh = false;

  isMuted = (who: string) => [who, "everyone"].some((one) => (this.mutes.get(one) ?? 0) > this.now);
  follows = (who: string) => who === OWNER || this.subscribed.has(who);
  depends = (who: string) => who === DEPENDANT && !!this.incident?.deadline;
  isConcerned = (who: string) =>
    !!this.incident && (this.follows(who) || this.incident.escalated.has(who) || this.depends(who));
  /** A mute of the pipeline does not hide its dependant's missed deadline. */
  isSilenced = (who: string) =>
    this.isMuted(who) && !(this.depends(who) && this.incident?.deadline === "missed");

  isPossible({ kind, who }: Event): boolean {
    if (kind === "unsubscribe") return this.subscribed.has(who);
    if (kind === "unmute") return (this.mutes.get(who) ?? 0) > this.now;
    // Each of these would let the deadline open a second incident.
    if (kind === "wait" && !this.hasFailed) return false;
    if (kind === "close" && this.incident?.deadline === "at risk") return false;
    if (kind === "fail") return !this.incident || this.incident.rerunning;
    if (kind === "succeed") return !!this.incident?.rerunning;
    if (kind === "acknowledge") return !!this.incident;
    if (kind === "rerun" || kind === "close") return this.incident?.rerunning === false;
    return true;
  }

  /** Returns who is to be pinged, and the channel if it is to get a post or a reply. */
  apply({ kind, who }: Event): string[] {
    const hear = new Set<string>();
    const tell = (one: string) => this.follows(one) && !this.isMuted(one) && hear.add(one);
    const stale: string[] = [];
    const open = this.incident;
    if (kind === "subscribe") this.subscribed.add(who);
    if (kind === "unsubscribe") this.subscribed.delete(who);
    if (kind === "mute") this.mutes.set(who, this.now + 30);
    if (kind === "unmute") this.mutes.delete(who);
    if (kind === "wait") this.now += 10;
    if (kind === "acknowledge") open!.acknowledged = "by hand";
    if (kind === "rerun") {
      Object.assign(open!, { rerunning: true, acknowledged: open!.acknowledged || "by a rerun" });
      tell(OWNER);
    }
    if (kind === "fail" && open) {
      open.rerunning = false;
      if (open.acknowledged === "by a rerun") open.acknowledged = false;
      if (open.lastRerunNews < this.now) [OWNER, CHANNEL].forEach(tell);
      open.lastRerunNews = this.now;
    } else if (kind === "fail") {
      const people = { escalated: new Set<string>(), told: new Set<string>(), hushed: new Set<string>() };
      this.incident = {
        openedAt: this.now,
        acknowledged: false,
        rerunning: false,
        deadline: this.hasFailed ? undefined : "at risk",
        lastRerunNews: -1,
        ...people,
      };
      // Only their own mute can take this one warning from them.
      if (!this.hasFailed && (this.mutes.get(DEPENDANT) ?? 0) <= this.now) hear.add(DEPENDANT);
      // Starting the pipeline again reruns its slot, which is news of its own to whoever has read it.
      if (this.reportIsFresh) stale.push(DEPENDANT);
      Object.assign(this, { hasFailed: true, reportIsFresh: false });
    }
    if (kind === "succeed" || kind === "close") {
      if (open!.told.has(CHANNEL)) tell(CHANNEL);
      this.reportIsFresh = kind === "succeed" && !!open!.deadline;
      this.incident = undefined;
    }

    const { incident } = this;
    if (!incident) return [...hear];
    if (incident.deadline === "at risk" && this.now >= DUE) {
      incident.deadline = "missed";
      hear.add(DEPENDANT);
      [OWNER, CHANNEL].forEach(tell);
    }
    for (const { after, reaches } of STEPS) {
      const isDue = this.now >= incident.openedAt + after && !incident.escalated.has(reaches);
      if (!isDue || incident.acknowledged || this.isMuted("everyone")) continue;
      incident.escalated.add(reaches);
      hear.add(reaches);
      tell(CHANNEL);
    }
    for (const one of [...PEOPLE, CHANNEL]) {
      const isBehind = !incident.told.has(one) || incident.hushed.has(one);
      if (isBehind && this.isConcerned(one) && !this.isMuted(one)) hear.add(one);
      if (hear.has(one)) incident.told.add(one);
      incident.hushed[this.isMuted(one) && this.isConcerned(one) ? "add" : "delete"](one);
    }
    return [...hear, ...stale].sort();
  }
}

const SEED = Number(process.env.SEED ?? 20270102);
const STORIES = fc.sample(fc.array(event, { minLength: 40, maxLength: 40 }), {
  seed: SEED,
  numRuns: Number(process.env.STORIES ?? 4),
});

let hub: Hub;

beforeAll(async () => {
  hub = await openHub([]);
});
afterAll(() => hub.close());

/** Adds a story's two pipelines, and moves to the slot of both. */
async function begin(name: string, day: number) {
  const schedule = `0 2 ${day} 2 *`;
  const alerts = { escalate: STEPS.map(({ after, to }) => ({ after: `${after}m`, to: [to] })) };
  const job = { name, schedule, owners: [OWNER], alerts, tasks: { load: { event: name } } };
  const report = {
    name: `report-${day}`,
    schedule,
    after: [name],
    owners: [DEPENDANT],
    sla: `${DUE}m`,
    tasks: { send: { script: "true" } },
  };
  await hub.box.edit(
    Object.fromEntries([job, report].map((one) => [`pipelines/${one.name}.yml`, JSON.stringify(one)])),
  );
  await hub.at(new Date(Date.UTC(2027, 1, day, 2)).toISOString());
}

test.each([...STORIES.entries()])(
  "in story %i, those who should hear are pinged once, nobody else is, and Home agrees",
  async (index, story) => {
    const { box, slack } = hub;
    const { services } = box;
    const topic = `job-${index}`;
    await begin(topic, index + 1);
    const pings = watchPings(hub);
    const alertsInChannel = () =>
      slack.state.messages.lasting(CHANNEL).filter(({ text }) => !text.includes("this channel")).length;

    const model = new Model();
    const openId = async () => (await listIncidents(services, SYSTEM, { topic, state: "open" }))[0]!.id;
    const perform: Record<Event["kind"], (recipient: string) => Promise<unknown>> = {
      subscribe: (recipient) => hub.follow(recipient, topic),
      unsubscribe: (recipient) => unsubscribe(services, SYSTEM, { recipient, topics: [topic] }),
      mute: (recipient) =>
        mute(services, SYSTEM, { recipient, topic, until: later(box.clock.now(), 30 * MINUTE) }),
      unmute: (recipient) => unmute(services, SYSTEM, { recipient, topic }),
      wait: () => box.advance(10 * MINUTE),
      fail: async () => {
        if (model.hasFailed && !model.incident) await hub.run(topic);
        await hub.finish(topic, "failed");
      },
      succeed: () => hub.finish(topic),
      rerun: async () =>
        rerun(services, SYSTEM, {
          runIds: [(await box.runs(topic)).findLast(({ state }) => state === "failed")!.id],
        }),
      acknowledge: async () => acknowledge(services, SYSTEM, await openId()),
      close: async () => editIncident(services, SYSTEM, { id: await openId(), close: true }),
    };
    const ending = (["fail", "rerun", "succeed"] as const).map((kind) => ({ kind, who: "" }));
    const history: string[] = [];
    for (const step of [...story, ...ending]) {
      if (!model.isPossible(step)) continue;
      history.push(`${step.kind} ${step.who}`.trim());
      const before = alertsInChannel();
      await perform[step.kind](step.who);
      await box.settle();
      const heard = [...Array(alertsInChannel() - before).fill(CHANNEL), ...pings()];
      const trail = `Seed ${SEED}, story ${index}: ${history.join(", ")}`;
      expect(heard, trail).toEqual(model.apply(step));

      // One reader a step, since Home is the slow part.
      const id = PEOPLE[history.length % PEOPLE.length]!;
      const actor: Actor = {
        kind: "slack",
        id,
        groups: id === ON_CALL ? ["S0ONCALL"] : [],
        standing: "member",
      };
      const { mine, reader } = await home(services, actor, { zone: "UTC" });
      const shown = mine.incidents.map((incident) => ({
        acknowledged: !!incident.acknowledgedAt,
        rerunning: incident.rerunning > 0,
        muted: !!reader?.incidents.get(incident.id)?.mute,
      }));
      const { acknowledged, rerunning } = model.incident ?? {};
      const state = {
        acknowledged: !!acknowledged,
        rerunning,
        muted: model.isSilenced(id) || model.isMuted("everyone"),
      };
      expect(shown, `Home of ${id}. ${trail}`).toEqual(model.isConcerned(id) ? [state] : []);
    }
  },
);
