import { expect } from "vitest";
import { SYSTEM } from "../../src/model/permissions.ts";
import { triggerMany } from "../../src/operations/runs/trigger.ts";
import { ManualClock } from "../../sandbox/fast-forward.ts";
import type { SlackSandboxOptions } from "../../sandbox/slack/sandbox.ts";
import { follow } from "../../src/operations/runs/progress-messages.ts";
import { startTestSignalbox, type TestOptions, type TestSignalbox } from "../support/signalbox.ts";
import { startSlack } from "../support/slack.ts";

const SETTINGS = "admins: [U0ADMIN]\noperators: [S0OPS]\nchannels: { alerts: C0ALERTS }\n";

const NOT_OUR_FAULT = [
  "channel_not_found",
  "is_archived",
  "message_not_found",
  "ratelimited",
  "users_not_found",
];

/** Signalbox and the Slack sandbox on one clock. */
export async function startWithSlack(options: TestOptions = {}, sandbox: SlackSandboxOptions = {}) {
  let clock = new ManualClock(new Date(options.now ?? "2027-03-05T06:00:00Z"));
  const slack = await startSlack({ clock: { now: () => clock.now() }, ...sandbox });
  const box = await startTestSignalbox({
    ...options,
    now: clock.now().toISOString(),
    files: { "signalbox.yml": SETTINGS, ...options.files },
    env: { ...slack.env, ...options.env },
  });
  clock = box.clock;
  if (sandbox.mode === "http") slack.deliverTo(`${box.url}/slack/events`);
  return {
    box,
    slack,
    admin: slack.as("U0ADMIN"),
    audited: async () => (await box.services.db.query("select from audit")).length,
    async stop() {
      await box.stop();
      await slack.close();
      expect(slack.refusals.filter(({ error }) => !NOT_OUR_FAULT.includes(error!))).toEqual([]);
    },
  };
}

/** Starts a run for each set of parameters, followed where `where` says. */
export function startAll(
  { services }: TestSignalbox,
  name: string,
  params: object[],
  where: (index: number) => { key: string; channel: string },
) {
  return triggerMany(
    services,
    SYSTEM,
    params.map((values, index) => ({
      pipeline: name,
      params: { ...values },
      watched: true,
      onCreated: (tx, run) => follow(services, tx, { ...where(index), runIds: [run.id] }),
    })),
  );
}

export type Platform = Awaited<ReturnType<typeof startWithSlack>>;

/** ingest feeds model, which feeds report, export (which asks first) and archive (which never follows). */
export const DATA_PLATFORM = `
name: ingest
team: data
owners: [U0OWNER]
schedule: "0 2 * * *"
start: 2027-03-03
tasks:
  extract: { script: "echo extracting" }
  load:
    needs: [extract]
    script: 'if [ -e broken ]; then echo "connection refused by <!channel> warehouse-2"; exit 1; fi'
---
name: model
team: ml
owners: [S0ONCALL]
after: [ingest]
start: 2027-03-03
tasks: { fit: { script: "true" } }
---
name: report
team: analytics
owners: [U0ANA]
after: [model]
start: 2027-03-03
sla: "09:00"
tasks: { publish: { script: "true" } }
---
name: export
owners: [U0MEMBER]
after: [model]
start: 2027-03-03
onUpstreamRerun: ask
tasks: { send: { script: "true" } }
---
name: archive
after: [model]
start: 2027-03-03
onUpstreamRerun: stale
tasks: { store: { script: "true" } }
---
name: greet
description: Says hello to a city.
owners: [U0ANA]
params:
  city: { type: string }
  times: { type: number, default: 1 }
  day: { type: date, required: false }
  tone: { type: choice, choices: [warm, brisk], default: warm }
  loud: { type: boolean, default: false }
  token: { type: secret, required: false }
tasks: { hello: { script: "true" } }
---
name: optimise
partitions: market
tasks: { place: { script: "true" } }
---
name: hold
tasks: { wait: { event: never } }
`;
