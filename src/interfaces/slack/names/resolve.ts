import { adminsOf } from "../../../alerts/notices/stalls.ts";
import { errorsIn, listProblems, type Problem } from "../../../definitions/project.ts";
import { later, MINUTE, SECOND } from "../../../model/clock.ts";
import type { Duty } from "../../../model/duty.ts";
import { type NameUse, putIdsInSettings } from "../../../model/slack-names.ts";
import { enqueue, hashOf } from "../../../platform/outbox/enqueue.ts";
import { slackClient, slackIsOn } from "../../../platform/slack/client.ts";
import { type Answer, NameLookup } from "../../../platform/slack/name-lookup.ts";
import { settlesWithin } from "../../../platform/within.ts";
import { saveSlackNames } from "../../../scheduler/index.ts";
import { namesWithoutId } from "../../../scheduler/tables/slack-names.ts";
import type { Services } from "../../../services.ts";
import { nameProblems } from "./problems.ts";

/** A start or a deploy waits this long for Slack. What is not answered by then is left to the duty. */
const PATIENCE = 5 * SECOND;
/** Seeing whether a kept handle has changed hands is only for a warning, and not worth a wait. */
const PATIENCE_FOR_KEPT = 500;
const ASK_AGAIN_AFTER = MINUTE;

const lookups = new WeakMap<object, Promise<NameLookup>>();

/** As many answers as come in time. */
async function ask(services: Services, names: string[], patience: number): Promise<Map<string, Answer>> {
  const { env } = services;
  if (names.length === 0 || !slackIsOn(services)) return new Map();
  if (!lookups.has(env))
    lookups.set(
      env,
      slackClient(services).then((client) => new NameLookup(client)),
    );
  const answers = new Map<string, Answer>();
  await settlesWithin((await lookups.get(env)!).lookUp(names, answers), patience);
  return new Map(answers);
}

/** Anyone can take a handle, so one that meant nobody must not come to mean someone at the next restart. */
function unlessTakenSince(name: string, answer: Answer): Answer {
  if (!name.startsWith("@") || !("id" in answer) || answer.id.startsWith("S")) return answer;
  return {
    problem: `${name} matched nobody, or several, when it was first looked up. It now matches ${answer.id}: if that is who you mean, write their email address or id.`,
  };
}

export interface Resolving {
  /** Someone has just asked for these definitions, by a deploy or a reload. */
  deliberate: boolean;
  patience?: number;
  /** Stores nothing, so that a look at a draft does not fix who a name means. */
  dryRun?: boolean;
}

/** Finds and stores the id of each name that has none yet. Says what is wrong, by file and line. */
export async function resolveNames(
  services: Services,
  uses: NameUse[],
  { deliberate, patience = PATIENCE, dryRun }: Resolving,
): Promise<Problem[]> {
  if (uses.length === 0) return [];
  const { slackIds: kept } = await services.engine.catalog();
  const firstUses = [...new Map(uses.toReversed().map((use) => [use.name, use])).values()].reverse();
  const fresh = firstUses.filter(({ name }) => !kept.has(name));
  const answers = await ask(
    services,
    fresh.map(({ name }) => name),
    patience,
  );
  if (fresh.length > 0 && !dryRun) {
    for (const { name, missed } of deliberate ? [] : await namesWithoutId(services.db))
      if (missed && answers.has(name)) answers.set(name, unlessTakenSince(name, answers.get(name)!));
    const rows = fresh.map((use) => {
      const answer = answers.get(use.name) ?? {};
      return { ...use, id: "id" in answer ? String(answer.id) : null, missed: "problem" in answer };
    });
    await saveSlackNames(services, rows);
  }
  if (!slackIsOn(services)) return [];
  const handles = firstUses.map(({ name }) => name).filter((name) => kept.has(name) && name.startsWith("@"));
  const today = deliberate ? await ask(services, handles, PATIENCE_FOR_KEPT) : [];
  return nameProblems(uses, new Map([...answers, ...today]), kept);
}

/** In the log, and to the admins once a day, however many processes see the same. */
async function report(services: Services, problems: Problem[]): Promise<void> {
  for (const problem of problems)
    services.log[problem.severity === "error" ? "error" : "warn"](listProblems([problem]));
  const errors = errorsIn(problems);
  if (errors.length === 0) return;
  const key = `names:${services.clock.now().toISOString().slice(0, 10)}:${hashOf(JSON.stringify(errors))}`;
  const message = services.render.nameProblemsMessage(errors);
  const notices = adminsOf(services).map(
    (to) => ({ key: `${key}:${to}`, to, message, priority: "alert", mode: "once" }) as const,
  );
  await services.db.transaction((tx) => enqueue(services, tx, notices));
}

/** For the folder that this process serves. The ids that are stored count at once, whether or not Slack answers. */
export async function resolveOwnNames(services: Services, resolving: Resolving): Promise<Problem[]> {
  const { engine, project } = services;
  putIdsInSettings(project.settings, (engine.lastCatalog ?? (await engine.catalog())).slackIds);
  const problems = await resolveNames(services, project.slackNames, resolving);
  await report(services, problems);
  return problems;
}

/** Asks again for the names that Slack has not answered about. Those that it does not know wait for a person. */
export function slackNamesDuty(services: Services): Duty {
  let notBefore = new Date(0);
  let asked = "";
  let reported = "";
  return {
    name: "slack-names",
    role: "slack",
    async pass(now) {
      // Who may do what is read from the catalog in memory, so an idle process must not let that grow old.
      await services.engine.catalog();
      if (!slackIsOn(services)) return undefined;
      const waiting = (await namesWithoutId(services.db)).filter(({ missed }) => !missed);
      const names = waiting.map(({ name }) => name).join();
      if (waiting.length === 0 || (names === asked && now < notBefore)) return undefined;
      [asked, notBefore] = [names, later(now, ASK_AGAIN_AFTER)];
      const uses = waiting.map(({ name, file, line }) => ({ name, file, line }));
      const errors = errorsIn(await resolveNames(services, uses, { deliberate: false, patience: MINUTE }));
      if (JSON.stringify(errors) !== reported) await report(services, errors);
      reported = JSON.stringify(errors);
      return undefined;
    },
  };
}
