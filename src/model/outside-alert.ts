// Alerts that a monitoring system sends, and the rules that say whose they are and what they hold.
import { HOUR, MINUTE } from "./clock.ts";
import { matchesPattern } from "./text/pattern.ts";

export type Labels = Record<string, string>;

/** An alert that fires again this soon after it resolved is flapping. */
export const FLAPPING_WITHIN = 30 * MINUTE;
/** A flapping alert counts as resolved only once it has stayed so for this long. */
export const SETTLES_AFTER = 15 * MINUTE;
/** Alertmanager repeats a firing alert every four hours by default. */
const DEFAULT_SILENT_AFTER = 5 * HOUR;

/** One of `alertRules` in `signalbox.yml`. */
export interface AlertRule {
  /** A pattern for each label. */
  match: Labels;
  team?: string | undefined;
  /** Each is `pool:name`, `connection:name` or `pipeline:pattern`. */
  holds: string[];
  silentAfter?: number | undefined;
}

/** What a sender says of one alert, or of one group of them, in terms that all senders share. */
export interface Notification {
  sender: string;
  /** The same for every notification about one problem. */
  key: string;
  firing: boolean;
  /** When it began to fire or resolved, by the sender's clock, in epoch milliseconds. */
  at: number;
  name: string;
  /** Its first line is the title. */
  text: string;
  /** Those that the whole group shares. */
  labels: Labels;
  /** The labels of each alert in it that is firing. */
  members: Labels[];
  link: string | null;
  runbook: string | null;
}

export interface RuleOutcome {
  team: string | null;
  holds: string[];
  silentAfter: number;
}

/** A notification as it is stored, with what the rules made of it. */
export type RoutedNotification = Omit<Notification, "key" | "firing" | "members"> &
  RuleOutcome & { count: number };

/** What an incident keeps of the alert that it is about. Times are epoch milliseconds. */
export interface OutsideAlert extends Omit<RoutedNotification, "text" | "link" | "team"> {
  /** `settling`: its sender calls it resolved, but it has been flapping. */
  status: "firing" | "settling" | "cleared";
  heardAt: number;
  /** When it cleared, or will if it does not fire again. */
  clearsAt?: number | undefined;
  /** When it last fired after having cleared. */
  firedAgainAt?: number | undefined;
  flapping?: boolean | undefined;
  /** The `actorKey` of whoever lifted its hold. */
  liftedBy?: string | undefined;
  /** While it holds work: how many times `silentAfter` has passed with no word from its sender. */
  silences?: number | undefined;
}

export function isHolding(
  alert: OutsideAlert | null,
): alert is OutsideAlert & { status: "firing" | "settling" } {
  return !!alert && alert.status !== "cleared" && !alert.liftedBy && alert.holds.length > 0;
}

/** A rule is tried on each alert of a group, so that how they are grouped cannot hide one that holds work. */
export function applyRules(rules: AlertRule[], { labels, members }: Notification): RuleOutcome {
  const matching = rules.filter(({ match }) =>
    members.some((own) =>
      Object.entries(match).every(
        ([label, pattern]) => Object.hasOwn(own, label) && matchesPattern(pattern, own[label]!),
      ),
    ),
  );
  return {
    team: matching.find(({ team }) => team)?.team ?? labels.team ?? null,
    holds: [...new Set(matching.flatMap(({ holds }) => holds))],
    silentAfter: matching.find(({ silentAfter }) => silentAfter)?.silentAfter ?? DEFAULT_SILENT_AFTER,
  };
}
