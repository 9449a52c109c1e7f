// What people do after a command: each journey is a line to type, then clicks, choices and forms.
import { until } from "../../harness/until.ts";
import { MIDNIGHT } from "../clock.ts";
import type { Installation } from "../installation.ts";
import { type Deployed, PROJECT } from "./deployed.ts";
import { failure, heldRun, MARKET, newFailure, outsideAlert } from "./subjects.ts";

/** `click` is a button's label or action, or an item of a menu. `say` is typed in the last answer's thread. */
export type Step =
  | { click: string }
  | { choose: string; value: string }
  | { search: string; query: string }
  | { submit: Record<string, string | string[]> }
  | { say: string };

export interface Journey {
  /** Not timed. */
  before?: (installation: Installation, deployed: Deployed) => Promise<unknown>;
  /** After `/pipelines`, or `HOME`. */
  line: string;
  steps: Step[];
  /** What the last answer says. Without it, the last step ends when Slack has its acknowledgement. */
  ends?: RegExp;
}

export const HOME = "App Home";

export function dailyRunsEnded({ number }: Installation): Promise<void> {
  const open = "select count(*) from runs where finished_at is null and cadence = 'day' and slot = $1";
  return until("the reruns to end", async () => (await number(open, [new Date(MIDNIGHT)])) === 0, 100);
}

/** Reruns the root of the tree alone, which leaves the rest of it stale. */
async function makeStale(installation: Installation): Promise<void> {
  await dailyRunsEnded(installation);
  const root = "select id from runs where pipeline = 'daily-0' and slot = $1";
  await installation.api(
    "POST",
    `/v1/runs/${await installation.number(root, [new Date(MIDNIGHT)])}/rerun`,
    {},
  );
  await dailyRunsEnded(installation);
}

const clicks = (...names: string[]): Step[] => names.map((click) => ({ click }));
const cascade = "rerun daily-0 today downstream";

export const JOURNEYS: Journey[] = [
  { line: HOME, steps: clicks("home.refresh"), ends: /Refresh/ },
  { line: HOME, steps: [{ search: "today.filter", query: "team" }] },
  { line: HOME, steps: [{ choose: "today.filter", value: "team:team-0" }], ends: /daily-0/ },
  { line: "today", steps: clicks("today.show"), ends: /\w/ },
  { line: "report month", steps: clicks("report.turn"), ends: /\w/ },
  { line: "audit", steps: clicks("audit.older"), ends: /\w/ },
  { line: "show mapped", steps: clicks("run.graph"), ends: /mapped/ },
  { line: "show chatty", steps: clicks("run.logs", "run.log-file"), ends: /on its way/ },
  { line: "show fails-0", before: failure, steps: clicks("run.rerun"), ends: /fails-0/ },
  { line: "trigger held", steps: clicks("run.cancel"), ends: /cancel/i },
  { line: "trigger", steps: [{ search: "trigger.pipeline", query: "daily-1" }] },
  { line: "trigger", steps: [{ choose: "trigger.pipeline", value: "load" }, { submit: {} }], ends: /load/ },
  { line: "trigger held", steps: [{ say: "why" }], ends: /approv/i },
  { line: "trigger held", steps: [{ say: "cancel" }], ends: /cancel/i },
  {
    line: "rerun",
    steps: [
      { choose: "form.pipeline", value: "daily-1" },
      { search: "pick.run", query: "" },
    ],
  },
  { line: "history", steps: [{ submit: { Pipeline: "daily-1" } }], ends: /daily-1/ },
  { line: "lineage", steps: [{ submit: { Pipeline: "daily-0" } }], ends: /daily-0/ },
  { line: "rerun daily-0 today", steps: clicks("rerun.downstream", "rerun.drop"), ends: /\w/ },
  { line: cascade, steps: clicks("rerun.choose"), ends: /Leave out|Downstream pipelines/ },
  { line: "backfill daily-48 2027-02-01 to 2027-03-04", steps: clicks("rerun.confirm"), ends: /daily-48/ },
  { line: "pause", steps: [{ search: "pause.target", query: "team" }] },
  { line: "pause", steps: [{ submit: { What: "tag:tier1" } }, { click: "pause.resume" }], ends: /resumed/i },
  { line: "approvals", before: heldRun, steps: clicks("approval.approve"), ends: /approval/ },
  { line: "approvals", before: heldRun, steps: clicks("approval.reject"), ends: /approval/ },
  {
    line: "incidents fails-0",
    before: newFailure,
    steps: clicks("incident.show", "incident.acknowledge"),
    ends: /acknowledged/i,
  },
  {
    line: "incidents fails-0",
    steps: [...clicks("incident.show", "Mute"), { submit: {} }, { click: "mute.end" }],
    ends: /\w/,
  },
  { line: "incidents fails-0", steps: [...clicks("incident.show", "Close incident"), { submit: {} }] },
  {
    line: "incidents alert:*",
    before: outsideAlert,
    steps: clicks("incident.show", "incident.lift"),
    ends: /lift/i,
  },
  { line: "subscribe", steps: [{ search: "pick.topic", query: "daily-1" }] },
  { line: "subscribe", steps: [{ submit: { topics: ["team:team-0"] } }], ends: /team-0/ },
  { line: "unsubscribe team:team-0", steps: clicks("unsubscribe.undo"), ends: /team-0/ },
  { line: "markets", steps: clicks("markets.show", "markets.pause", "markets.resume"), ends: /\w/ },
  { line: `markets ${MARKET}`, steps: [{ click: "markets.edit" }, { submit: { Vans: "7" } }], ends: /\w/ },
  { line: `markets ${MARKET}`, steps: clicks("markets.geojson"), ends: /geojson/i },
  { line: "onboard-city", steps: [{ search: "markets.zone", query: "New" }] },
  { line: "onboard-city", steps: clicks("markets.csv"), ends: /CSV file/ },
  {
    line: `rollback ${PROJECT}`,
    before: (_installation, deployed) => deployed.deploy(),
    steps: clicks("release.rollback"),
    ends: /rolled/i,
  },
  { line: "stale", before: makeStale, steps: clicks("stale.rerun", "rerun.confirm"), ends: /daily-/ },
  { line: cascade, before: dailyRunsEnded, steps: clicks("rerun.confirm"), ends: /daily-/ },
];
