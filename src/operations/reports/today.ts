import type { Actor } from "../../model/actor.ts";
import { type Board, boardOf, type Grouping } from "../../reports/board.ts";
import type { Services } from "../../services.ts";
import { beginReading, type Filter, typedDate } from "./report-scope.ts";

export interface TodayRequest extends Filter {
  /** As a person types it. Default: today, in each pipeline's own zone. */
  date?: string | undefined;
  by?: Grouping | undefined;
  /** Where "yesterday" is read. Default: the digest's zone. */
  zone?: string | undefined;
}

export async function today(services: Services, actor: Actor, request: TodayRequest = {}): Promise<Board> {
  const { catalog, scope } = await beginReading(services, actor, request);
  const { by, zone = services.project.settings.digest.timezone } = request;
  return boardOf(services, catalog, {
    scope,
    zone,
    by,
    date: typedDate(request.date, services.clock.now(), zone),
  });
}
