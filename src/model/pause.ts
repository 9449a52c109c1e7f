import { matchesPattern } from "./pattern.ts";

export type PauseKind = "pipeline" | "team" | "partition" | "pool";

/** A new pause names at most this many of the deadlines that it threatens. */
export const MOST_THREATS = 100;

export interface Pause {
  id: number;
  kind: PauseKind;
  /** A pipeline pattern, a team, a partition (market) key or a pool. */
  target: string;
  startsAt: Date;
  /** Resuming sets this too: past pauses stay, since they explain missed slots and deadlines. */
  endsAt: Date | null;
  pausedBy: string;
  reason: string | null;
}

export interface PauseSubject {
  pipeline: string;
  team?: string | undefined;
  partition: string;
  pool?: string | undefined;
}

export function pauseCovers(pause: Pick<Pause, "kind" | "target">, subject: PauseSubject): boolean {
  if (pause.kind === "pipeline") return matchesPattern(pause.target, subject.pipeline);
  return subject[pause.kind] === pause.target;
}

/** The pause that holds the subject at that time, if any. */
export function pauseAt(pauses: Pause[], subject: PauseSubject, time: Date): Pause | undefined {
  return pauses.find(
    (pause) =>
      pause.startsAt <= time && (!pause.endsAt || time < pause.endsAt) && pauseCovers(pause, subject),
  );
}
