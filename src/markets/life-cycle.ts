import { Refusal } from "../model/errors.ts";
import type { MarketOverview, MarketState } from "./market.ts";

/** The states that each change may start from. Onboarding leads to `active` from any state but `paused`. */
const TRANSITIONS = {
  pause: ["active", "paused"],
  resume: ["paused"],
  retire: ["active", "paused"],
  restore: ["retired"],
  delete: ["onboarding", "retired"],
} satisfies Record<string, MarketState[]>;

export type Transition = keyof typeof TRANSITIONS;

export const isTransition = (word?: string): word is Transition => Object.hasOwn(TRANSITIONS, word ?? "");

export function allows(state: MarketState, transition: Transition): boolean {
  return (TRANSITIONS[transition] as MarketState[]).includes(state);
}

export function beingOnboarded(name: string, operator: string): Refusal {
  return new Refusal(
    "conflict",
    `${name} (${operator}) is being onboarded. Wait for that to finish, or cancel it.`,
  );
}

function whyNot(state: MarketState, transition: Transition): string {
  if (state === "onboarding")
    return "never finished onboarding, so nothing runs for it. Onboard it again, or delete it.";
  if (state === "retired") return "is retired, so nothing runs for it. It can be brought back, or deleted.";
  if (transition === "delete") return `is ${state}. Retire it first.`;
  return transition === "resume" ? "is not paused." : "is not retired.";
}

/** `underWay`: a run is onboarding it. The sync of a market that is only being updated can be paused meanwhile. */
export function checkTransition(
  market: Pick<MarketOverview, "name" | "operator" | "state">,
  transition: Transition,
  underWay: boolean,
): void {
  const { name, operator, state } = market;
  const syncs = state === "active" || state === "paused";
  if (underWay && !(syncs && (transition === "pause" || transition === "resume")))
    throw beingOnboarded(name, operator);
  if (!allows(state, transition))
    throw new Refusal("conflict", `${name} (${operator}) ${whyNot(state, transition)}`);
}
