import { readFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Random } from "../../chaos/random.ts";
import { holdsWithin } from "../../chaos/until.ts";
import { MINUTE, SECOND } from "../../src/model/clock.ts";
import type { Arena } from "../harness/arena.ts";
import { pidsOf } from "../harness/processes.ts";
import { MAIN } from "../systems/signalbox.ts";
import { countsOf, type Deploy, type Evidence, findings, type Trigger, unfinished } from "./check.ts";
import { type Footprint, footprintOf } from "./footprint.ts";
import { type Installation, writeFiles } from "./installation.ts";
import { type Break, filesOf, PROJECTS } from "./projects.ts";

/** The load keeps pace with the machine. */
const MOST_OPEN_RUNS = 20;
/** Longer than a worker keeps a folder, or a child, that nothing needs. */
const REST = 45 * SECOND;

export interface Churn {
  deploys: { accepted: number; broken: number; overtaken: number };
  work: ReturnType<typeof countsOf>;
  /** Each worker's, by the number of deploys so far. */
  footprints: { after: number; resting: boolean; workers: Footprint[] }[];
  findings: string[];
}

/** Deploys `count` times while runs are under way. */
export async function churn(
  { folder, marksPath: ledger }: Arena,
  installation: Installation,
  { count, seed, rate }: { count: number; seed: number; rate: number },
): Promise<Churn> {
  const { api, homes } = installation;
  const pids = (): string => [homes.server, ...homes.workers].map((home) => pidsOf(MAIN, home)).join(" ");
  const pidsBefore = pids();
  const deploys: Deploy[] = [];
  const triggers: Trigger[] = [];
  const troubles: string[] = [];
  const evidence = (slots: number[] = []): Evidence => ({
    deploys,
    triggers,
    slots,
    ledger: readFileSync(ledger, "utf8"),
  });

  let editions = 0;
  async function deploy(project: string, linked: boolean, broken?: Break): Promise<void> {
    const edition = ++editions;
    const dir = join(folder, `edition-${edition}`);
    await writeFiles(dir, filesOf(project, edition, { ledger, linked, broken }));
    const began = Date.now();
    deploys.push({ project, edition, broken, began, ...(await installation.deploy(dir)), ended: Date.now() });
    await rm(dir, { recursive: true });
  }
  for (const linked of [false, true]) await Promise.all(PROJECTS.map((project) => deploy(project, linked)));
  const refused = deploys.find(({ error }) => error !== undefined);
  if (refused) throw new Error(refused.error);
  const opening = deploys.length;
  const firstSlot = Math.ceil(Date.now() / MINUTE) * MINUTE;

  let loading = true;
  async function load(): Promise<void> {
    for (const random = new Random(seed, "load"); loading; await sleep(SECOND / rate)) {
      if (unfinished(evidence()).length >= MOST_OPEN_RUNS) continue;
      const trigger = { project: random.pick(PROJECTS), key: `k${triggers.length}`, at: Date.now() };
      triggers.push(trigger);
      await api("POST", `/v1/pipelines/${trigger.project}-load/runs`, { params: { key: trigger.key } }).catch(
        (error: unknown) => troubles.push(`trigger failed: ${String(error)}`),
      );
    }
  }
  const footprints: Churn["footprints"] = [];
  async function measure(resting: boolean): Promise<void> {
    const workers = await Promise.all(homes.workers.map(footprintOf));
    footprints.push({ after: deploys.length - opening, resting, workers });
    console.log(JSON.stringify(footprints.at(-1)));
  }

  const loaded = load();
  const random = new Random(seed, "deploys");
  const breaks = random.deal({ sound: 20, yaml: 1, setup: 1, name: 1, cycle: 1, removal: 1 });
  const rounds = random.deal({ alone: 1, race: 1, crowd: 1 });
  try {
    for (let done = 0; done < count; done = deploys.length - opening) {
      const [one, ...others] = random.shuffled(PROJECTS) as [string, ...string[]];
      const round = { alone: [one], race: [one, one], crowd: [one, ...others.slice(0, 3)] }[
        rounds.next().value
      ];
      await Promise.all(
        round.slice(0, count - done).map((project) => {
          const broken = breaks.next().value;
          return deploy(project, true, broken === "sound" ? undefined : broken);
        }),
      );
      if (deploys.length - opening >= ((footprints.length + 1) * count) / 10) await measure(false);
    }
  } finally {
    loading = false;
    await loaded;
  }

  const slots: number[] = [];
  for (let slot = firstSlot; slot < Date.now(); slot += MINUTE) slots.push(slot);
  await holdsWithin(2 * MINUTE, () => unfinished(evidence(slots)).length === 0);
  // Also the time for a doubled task to show.
  await sleep(REST);
  await measure(true);
  for (const { folders } of footprints.at(-1)!.workers)
    if (folders > PROJECTS.length) troubles.push(`left behind: a worker has ${folders} releases unpacked`);
  if (!/^\d+( \d+)*$/.test(pidsBefore) || pids() !== pidsBefore)
    troubles.push(`restarted: the processes were ${pidsBefore}, and are ${pids()}`);
  const counted = deploys.slice(opening);
  return {
    deploys: {
      accepted: counted.filter(({ release }) => release).length,
      broken: counted.filter(({ broken }) => broken).length,
      overtaken: counted.filter(({ broken, release }) => !broken && !release).length,
    },
    work: countsOf(evidence()),
    footprints,
    findings: [...troubles, ...findings(evidence(slots))],
  };
}
