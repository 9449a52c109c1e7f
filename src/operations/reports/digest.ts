import { dateIn } from "../../model/calendar/zones.ts";
import type { Actor } from "../../model/actor.ts";
import { Refusal } from "../../model/errors.ts";
import type { Reader } from "../../model/incident.ts";
import { type Digest, digestOf, lastDay } from "../../reports/digest.ts";
import type { Services } from "../../services.ts";
import { beginReading, type Filter, typedDate } from "./report-scope.ts";

export interface DigestRequest extends Filter {
  /** As a person types it: the runs of that date. Default: the last 24 hours. */
  date?: string | undefined;
  /** Default: the digest's zone. */
  zone?: string | undefined;
  /** Unless it is filtered, the incidents that they have been notified of come first. */
  reader?: Reader | undefined;
}

/** A date begins here before anywhere else. */
const FIRST_ZONE = "Pacific/Kiritimati";

export async function digest(services: Services, actor: Actor, request: DigestRequest = {}): Promise<Digest> {
  const { catalog, scope } = await beginReading(services, actor, request);
  const { zone = services.project.settings.digest.timezone } = request;
  const now = services.clock.now();
  const date = typedDate(request.date, now, zone);
  if (date && date > dateIn(now, FIRST_ZONE)) {
    throw new Refusal(
      "invalid",
      `${date} has not begun, so it has no digest. "today ${date}" shows what is planned.`,
    );
  }
  return digestOf(services, catalog, {
    scope,
    zone,
    span: date ? { date } : lastDay(now),
    reader: scope.label ? undefined : request.reader,
  });
}
