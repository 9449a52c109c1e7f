import type { Services } from "../../services.ts";
import {
  cancelFollowedRuns,
  type Cancelled,
  cancelRun,
  type MarkRequest,
  markRun,
  type Requester,
  type RunRequest,
} from "../../scheduler/index.ts";
import { type Actor, authorize, isAllowed } from "../../model/permissions.ts";
import type { Run } from "../../model/run.ts";

function requester({ project: { settings } }: Services, actor: Actor): Requester {
  return {
    actor,
    permitted(pipelines) {
      const allowed = pipelines.filter((pipeline) => isAllowed(settings, actor, { kind: "run", pipeline }));
      if (allowed.length === 0) authorize(settings, actor, { kind: "run", pipeline: pipelines[0]! });
      return allowed;
    },
  };
}

export function cancel(services: Services, actor: Actor, request: RunRequest): Promise<Run> {
  return cancelRun(services, requester(services, actor), request);
}

/** Cancels the runs that a progress message follows, sparing those that are not the actor's to cancel. */
export function cancelFollowed(services: Services, actor: Actor, key: string): Promise<Cancelled> {
  return cancelFollowedRuns(services, requester(services, actor), key);
}

export function mark(services: Services, actor: Actor, request: MarkRequest): Promise<Run> {
  return markRun(services, requester(services, actor), request);
}
