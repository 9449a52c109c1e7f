import { later, MINUTE } from "../../../model/clock.ts";
import { isWithin, type Window } from "../remote/tracking.ts";
import { type CoordinatorAction, minuteOf, type OozieClient, type Workflow } from "./client.ts";

/** The workflow to follow, or the coordinator's action that ended without one. */
type Observed = { id: string } | { neverRan: CoordinatorAction } | undefined;

const GAVE_UP = ["TIMEDOUT", "KILLED", "FAILED", "SKIPPED", "IGNORED"];
const DATE = /(19|20)\d\d[-_/]?[01]\d[-_/]?[0-3]\d/;

function coordinatorOf({ parentId }: Workflow): string | undefined {
  return /^(.+-C)@\d+$/.exec(parentId ?? "")?.[1];
}

async function actionIn(
  client: OozieClient,
  workflows: Workflow[],
  window: Required<Window>,
): Promise<CoordinatorAction | undefined> {
  const actions: CoordinatorAction[] = [];
  for (const id of new Set(workflows.flatMap((workflow) => coordinatorOf(workflow) ?? [])))
    actions.push(...(await client.coordinatorActions(id, window.from, window.to)));
  // A coordinator that was replaced leaves killed actions for the slots that its successor runs.
  const isDead = ({ externalId, status }: CoordinatorAction): number =>
    Number(!externalId && GAVE_UP.includes(status));
  return actions
    .filter((action) => isWithin(action.nominalTime, window))
    .sort((a, b) => Date.parse(b.nominalTime) - Date.parse(a.nominalTime) || isDead(a) - isDead(b))[0];
}

/** A workflow that waited for its input is created after its period, so its creation is the last thing to go by. */
export async function findObserved(client: OozieClient, name: string, window: Window): Promise<Observed> {
  const { from, to } = window;
  const until = to ? `;endCreatedTime=${minuteOf(later(to, MINUTE))}` : "";
  const listed = await client.list(`name=${name};startCreatedTime=${minuteOf(from)}${until}`);
  const created = listed.workflows.filter((workflow) => isWithin(workflow.createdTime, window));
  if (!to) return created[0];
  const newest = (await client.list(`name=${name}`)).workflows;
  const action = await actionIn(client, [...newest, ...created], { from, to });
  if (action?.externalId) return { id: action.externalId };
  const byHand = created.find((workflow) => !coordinatorOf(workflow));
  if (byHand) return byHand;
  if (action) return GAVE_UP.includes(action.status) ? { neverRan: action } : undefined;
  // A name with a date in it is this period's own, unless it was in use before the period.
  const isOwnName = DATE.test(name) && newest.every((workflow) => isWithin(workflow.createdTime, { from }));
  return isOwnName ? newest.find((workflow) => !coordinatorOf(workflow)) : undefined;
}
