import { once } from "node:events";
import { createRequire } from "node:module";
import { type AddressInfo, createServer } from "node:net";
import { dirname, join } from "node:path";
import { type Logger, pino } from "pino";
import { suffixed } from "../../blocks/environment.ts";
import { featuresWith } from "../../commands/index.ts";
import { type Signalbox, startSignalbox } from "../../src/app.ts";
import type { Project } from "../../src/definitions/project.ts";
import { allowOneClickSignIn } from "../../src/interfaces/console/mount.ts";
import { manifestOf } from "../../src/interfaces/slack/manifest.ts";
import { moveMarkets } from "../../src/markets/tables/markets.ts";
import { type Clock, systemClock } from "../../src/model/clock.ts";
import { DEFAULT_PORT, type Environment } from "../../src/platform/environment.ts";
import { type SampleOperator, startSampleOperator } from "../mds/operator.ts";
import type { Suggestion } from "../slack/page-routes.ts";
import { type SlackSandbox, startSlackSandbox } from "../slack/sandbox.ts";
import { BOT_USER_ID } from "../slack/workspace.ts";
import { databaseIn, type SavedState, saveState } from "./saved-state.ts";
import { addProjectMembers } from "./project-members.ts";

export const PACKAGE_DIR = dirname(createRequire(import.meta.url).resolve("signalbox/package.json"));

const LAST_PORT = 65_535;

export interface LocalOptions {
  /** With SLACK_BOT_TOKEN in it, real Slack is used in place of the sandbox. */
  env: Environment;
  stateDir: string;
  state: SavedState;
  clock?: Clock;
  suggest: (operator: SampleOperator) => Suggestion[];
}

/** Signalbox on the embedded database, with a sample MDS operator and a Slack to talk to. */
export interface Local {
  app: Signalbox;
  token: string;
  operator: SampleOperator;
  slack: SlackSandbox | undefined;
  reload(): Promise<Project>;
  stop(): Promise<void>;
}

export async function startLocal(options: LocalOptions): Promise<Local> {
  const { env, stateDir, state, clock = systemClock, suggest } = options;
  const port = Number(env.PORT || (await portOrAny(DEFAULT_PORT)));
  const base = Number(env.PORT || DEFAULT_PORT);
  const beside = (step: number): number => (base > 0 && base + step <= LAST_PORT ? base + step : 0);
  const operatorPort = await portOrAny(beside(2) || (state.operatorPort ?? 0), port);
  // Saved before anything is sealed with its key.
  if (state.operatorPort === undefined) await saveState(stateDir, Object.assign(state, { operatorPort }));
  const operator = await startSampleOperator({ port: operatorPort, now: () => clock.now() });
  const suggestions = suggest(operator);
  const slack = env.SLACK_BOT_TOKEN
    ? undefined
    : await startSlackSandbox({
        port: await portOrAny(beside(1), port),
        manifest: join(PACKAGE_DIR, "manifest.yml"),
        keepIn: join(stateDir, "slack.bin"),
        suggestions,
        clock,
      });
  const closeStandIns = async (): Promise<void> => {
    await Promise.all([slack?.close(), operator.close()]);
  };

  const token = env.SIGNALBOX_API_TOKEN || state.apiToken;
  const keys = { SIGNALBOX_API_TOKEN: token, SIGNALBOX_SECRET_KEY: state.secretKey };
  // The sandbox is open on this machine only, so its messages can link to the console here.
  const address = slack && port > 0 ? `http://127.0.0.1:${port}` : undefined;
  const app = await startSignalbox({
    env: { SIGNALBOX_PUBLIC_URL: address, ...env, ...slack?.env, ...keys, PORT: env.PORT || String(port) },
    embeddedDir: databaseIn(stateDir),
    local: true,
    onProject: slack && ((project) => addProjectMembers(project, slack.workspace)),
    log: terminalLog(env),
    clock,
  }).catch(async (error: unknown) => {
    await closeStandIns();
    throw error;
  });

  if (slack) allowOneClickSignIn(app.services, "U0ADMIN");
  const onboarding = suggestions.findIndex(({ command }) => command.startsWith("/onboard-city"));
  if (onboarding >= 0 && !app.services.project.extensions.includes("markets"))
    suggestions.splice(onboarding, 1);
  const features = await featuresWith(app.services.extensions);
  function adapt(project: Project): Project {
    const { mds } = project.settings;
    const allowHosts = [...new Set([...mds.allowHosts, new URL(operator.origin).host])];
    project.settings.mds = { ...mds, allowHosts };
    if (slack) {
      slack.workspace.users.get(BOT_USER_ID)!.name = suffixed("Signalbox", project.settings.slack.suffix);
      // Messages name the commands with the project's suffix, and the page's suggestions name them without.
      slack.state.app.commands = [...new Set([undefined, project.settings.slack.suffix])].flatMap(
        (suffix) => manifestOf(features, { suffix }).features!.slash_commands!,
      );
    }
    return project;
  }
  adapt(app.services.project);
  if (state.operatorPort !== operatorPort) {
    await moveMarkets(app.services.db, `http://127.0.0.1:${state.operatorPort}`, operator.origin);
    await saveState(stateDir, Object.assign(state, { operatorPort }));
  }
  await slack?.connected();
  return {
    app,
    token,
    operator,
    slack,
    reload: async () => adapt(await app.reload()),
    stop: () => app.stop().then(closeStandIns),
  };
}

/** The usual port if it is free, so that the address stays the same from one start to the next. */
async function portOrAny(wanted: number, promised?: number): Promise<number> {
  const probe = createServer().listen(wanted === promised ? 0 : wanted, "127.0.0.1");
  try {
    await once(probe, "listening");
  } catch (error) {
    if (wanted === 0) throw error;
    return portOrAny(0);
  }
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

/** Someone is reading, so warnings come as sentences rather than JSON. */
function terminalLog(env: Environment): Logger {
  const write = (line: string): void => {
    const { msg, err } = JSON.parse(line) as { msg?: string; err?: { message: string } };
    console.error([msg, err?.message].filter(Boolean).join(": "));
  };
  return pino({ level: env.LOG_LEVEL || "warn" }, { write });
}

export function onboardingSuggestion(operator: SampleOperator): Suggestion {
  const feed = { "MDS URL": operator.cityUrl("Louisville"), "MDS token": operator.token };
  return {
    command: "/onboard-city Louisville historyDays=30",
    description: "Onboard a city from the sample operator",
    values: { City: "Louisville", Operator: "Acme", "Time zone": "America/New_York", ...feed },
  };
}
