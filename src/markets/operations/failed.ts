import type { Actor } from "../../model/actor.ts";
import { Refusal } from "../../model/errors.ts";
import { authorize } from "../../model/permissions.ts";
import type { Run } from "../../model/run.ts";
import { unsuccessfulRuns } from "../../scheduler/tables/runs/lookups.ts";
import type { Services } from "../../services.ts";
import { ONBOARD_CITY } from "../city-request.ts";
import { asText } from "../details.ts";
import { marketKey } from "../key.ts";

/** The key of the market that an onboarding with these parameters is for. */
export const keyOnboardedBy = ({ params }: Pick<Run, "params">): string =>
  marketKey(asText(params.operator), asText(params.city));

export interface FailedOnboarding {
  run: Run;
  error: string;
}

/** Those of the runs that are onboardings and failed or were cancelled, each with its cause. */
export async function failedOnboardings(
  { db, project }: Services,
  actor: Actor,
  runIds: number[],
): Promise<FailedOnboarding[]> {
  authorize(project.settings, actor, { kind: "read" });
  const runs = await unsuccessfulRuns(db, runIds, ONBOARD_CITY);
  return runs.map(({ error, ...run }) => ({ run, error }));
}

export async function failedOnboarding(
  services: Services,
  actor: Actor,
  runId: number,
): Promise<FailedOnboarding> {
  const [failed] = await failedOnboardings(services, actor, [runId]);
  if (!failed)
    throw new Refusal(
      "conflict",
      "That onboarding has been rerun or replaced since, so there is nothing to retry.",
    );
  return failed;
}
