import type { Guarantee } from "./check.ts";
import type { FaultName } from "./faults.ts";

interface Cut {
  /** A built file under `src`, what to find in it, and what to put there. */
  cuts: [string, RegExp, string][];
  /** The faults that show its absence, and how many of each it takes to be sure. */
  against: Partial<Record<FaultName, number>>;
  /** Each of these must then be found broken. */
  upholds: Guarantee[];
}

const CUTS = {
  "lease-check": {
    cuts: [
      [
        "scheduler/lease.js",
        /(?<=const task = )this\.#leasedTask\(batch\)/g,
        "batch.snapshot.task(this.delivery)",
      ],
    ],
    against: { "worker cut off from Postgres": 3 },
    upholds: ["A worker that lost its lease writes nothing"],
  },
  sweep: {
    cuts: [["scheduler/engine/sweep.js", /async pass\(\) \{/, "async pass() { return undefined;"]],
    against: { "worker killed": 4, "Redis emptied": 4 },
    upholds: ["Every accepted trigger ends exactly once"],
  },
  "admission-lock": {
    cuts: [["scheduler/engine/locks.js", /pg_advisory_xact_lock(_shared)?/g, "abs"]],
    against: { "Slack 500": 8 },
    upholds: ["Every accepted trigger ends exactly once"],
  },
  limits: {
    cuts: [["scheduler/rules/admission.js", /<= limit\.capacity;/, "<= 10 * limit.capacity;"]],
    against: { "Slack 500": 8 },
    upholds: ["No limit is exceeded"],
  },
  guardian: {
    cuts: [["execution/jobs/process/group.js", /do kill -KILL "-\$id"; done/, "do :; done"]],
    against: { "worker killed amid a script": 1 },
    upholds: ["No orphan process lives on"],
  },
  "group-kill": {
    cuts: [
      [
        "execution/jobs/process/group.js",
        /if \(!\(await endsWithin\(id, "SIGTERM", request\.grace\)\)\)/,
        "if (false)",
      ],
    ],
    against: { "Slack 500": 8 },
    upholds: ["No orphan process lives on"],
  },
  redaction: {
    cuts: [["platform/secrets/redactor.js", /hide\(secret\) \{/, "hide(secret) { return;"]],
    against: { "Slack 500": 8 },
    upholds: ["No secret shows anywhere"],
  },
  "code-kill": {
    cuts: [
      [
        "execution/children/child.js",
        /running\.awaitsKill = true;(?=\s+this\.#group\.send\(\{ kind: "fence")/,
        "this.#settle(id, new Error(reason)); this.#running.set(-id, { ...running, lastResort: undefined });",
      ],
    ],
    against: { "code blocks": 1, "code ignores-signal": 1 },
    upholds: ["Code that will not stop is ended"],
  },
  "database-clock": {
    cuts: [["platform/storage/clock.js", /new Date\(this\.#offset \+ performance\.now\(\)\)/, "new Date()"]],
    against: { "clock a day ahead": 6 },
    upholds: ["No run starts before its slot"],
  },
  fitness: {
    cuts: [
      [
        "execution/worker/fitness.js",
        /async passOnFor\(claim\) \{/,
        "async passOnFor(claim) { return undefined;",
      ],
    ],
    against: { "rolling restart": 1 },
    upholds: ["No task fails without cause"],
  },
  drain: {
    cuts: [["execution/worker/worker.js", /async drain\(grace\) \{/, "async drain(grace) { grace = 0;"]],
    against: { "rolling restart": 1 },
    upholds: ["Only a struck worker loses attempts"],
  },
  watchdog: {
    cuts: [["platform/storage/watchdog.js", /where pg_terminate_backend\(pid\)/, "where false"]],
    against: { "worker frozen amid large parameters": 3 },
    upholds: ["A frozen process blocks nobody"],
  },
} satisfies Record<string, Cut>;

export type Safeguard = keyof typeof CUTS;

/** What can be cut out of the private build, to show that the checker notices. */
export const SAFEGUARDS: Record<Safeguard, Cut> = CUTS;
