import { randomUUID } from "node:crypto";
import { execa } from "execa";
import { MAIN } from "../../systems/signalbox.ts";
import { TODAY } from "../clock.ts";
import type { Installation } from "../installation.ts";
import type { Deployed } from "./deployed.ts";
import { Stopwatch, type Timings } from "./stopwatch.ts";
import { failure, heldRun, MARKET, outsideAlert } from "./subjects.ts";

/** These serve until they are stopped, write a new project or a manifest, or call Datadog. */
const NOT_ABOUT_AN_INSTALLATION = ["start", "dev", "demo", "init", "import", "manifest", "datadog", "help"];

// Dates are spelled out, since the command line reads "today" from the real clock.
const LINES = [
  "validate",
  "plan daily-1 --from 2027-03-01 --to 2027-04-01",
  "diff",
  "doctor",
  "today",
  "stale",
  "digest",
  "report month",
  "pipelines",
  "runs",
  "why daily-1",
  "show daily-1",
  "logs daily-1",
  "logs chatty",
  "logs chatty --grep 999",
  "show {map} --items load",
  "history daily-1",
  "lineage daily-0",
  "trigger load",
  `rerun daily-0 ${TODAY} --downstream --dry-run`,
  "backfill daily-48 2027-03-01 to 2027-03-04 --dry-run",
  "cancel {held}",
  "mark {held} succeeded",
  "pause team:team-0",
  "pauses",
  "resume team:team-0",
  "event landed {unique}",
  "incidents",
  "acknowledge {incident}",
  "annotate {incident} --close",
  "lift {alert}",
  "ping-address watched --replace",
  "watch watched -- true",
  "subscribe daily-1* --to U0ANA",
  "subscriptions",
  "unsubscribe daily-1* --to U0ANA",
  "mute daily-2* 2h",
  "unmute daily-2*",
  "markets",
  `markets ${MARKET}`,
  "onboard-city {unique} --operator operator-0 --timezone UTC --history-days 1 --mds-url {feed}",
  "approvals",
  "releases",
  "console",
  "audit",
  "tokens",
  "rotate-key",
];

/** Run in the deployed project's folder, after an edit there. */
const PROJECT_LINES = ["diff", "deploy --yes", "rollback"];

/** Each timing is a whole process, Node's own start included. */
export async function timeCommandLine(
  installation: Installation,
  deployed: Deployed,
  rounds: number,
): Promise<Timings> {
  const run = execa({ cwd: installation.folder, env: installation.env, extendEnv: false, stdin: "ignore" });
  const fillers: Record<string, () => string | Promise<string | number>> = {
    "{held}": () => heldRun(installation),
    "{incident}": async () => (await failure(installation)).incident,
    "{alert}": () => outsideAlert(installation),
    "{map}": () => deployed.mapRun,
    "{unique}": () => `x${randomUUID().slice(0, 8)}`,
    "{feed}": () => installation.operator.cityUrl(randomUUID()),
  };
  const stopwatch = new Stopwatch();
  for (let round = 0; round < rounds; round++) {
    for (const line of LINES) {
      const words = await Promise.all(
        line.split(" ").map(async (word) => String((await fillers[word]?.()) ?? word)),
      );
      await stopwatch.time(line, () => run(process.execPath, [MAIN, ...words]));
    }
    await deployed.edit();
    for (const line of PROJECT_LINES)
      await stopwatch.time(`${line} (a project)`, () =>
        run({ cwd: deployed.folder })(process.execPath, [MAIN, ...line.split(" ")]),
      );
  }
  const { stdout: help } = await run(process.execPath, [MAIN, "--help"]);
  const verbs = help.match(/(?<=^ {2})[a-z][\w-]+/gm) ?? [];
  return stopwatch.timings(verbs.filter((verb) => !NOT_ABOUT_AN_INSTALLATION.includes(verb)));
}
