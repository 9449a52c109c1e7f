import type { Button } from "@slack/web-api";
import { button } from "./layout.ts";
import { clip } from "../src/model/text/words.ts";

// Buttons that any message may carry. Each click is checked afresh against the run and the person.

interface RunRef {
  id: number;
  generation: number;
}

export const MARKS = ["succeeded", "failed", "skipped"] as const;
export type Mark = (typeof MARKS)[number];

/** As many ids as fit a button's value. */
export const RUNS_IN_BUTTON = 150;

/** It carries the generation, so that a second click, or a click on an old message, reruns nothing. */
export function rerunButton({ id, generation }: RunRef, label = "Rerun"): Button {
  return button(label, "run.rerun", { id, generation }, { style: "primary" });
}

/** Reruns those of the runs that have not succeeded by the time of the click. */
export function rerunFailedButton(runIds: number[]): Button {
  const ids = runIds.slice(0, RUNS_IN_BUTTON);
  const which = `${ids.length < runIds.length ? "first " : ""}${ids.length === 1 ? "one" : ids.length}`;
  return button(`Rerun the ${which} that failed`, "run.rerun-all", ids, { style: "primary" });
}

/** Lets those of the runs go on that are still held at the time of the click. */
export function releaseButton(runIds: number[]): Button {
  const ids = runIds.slice(0, RUNS_IN_BUTTON);
  const label =
    runIds.length === 1
      ? "Release"
      : `Release ${ids.length < runIds.length ? "the first " : ""}${ids.length}`;
  return button(label, "run.release", ids);
}

export function logsButton(run: Pick<RunRef, "id">, task?: string): Button {
  return button("Logs", "run.logs", { id: run.id, task });
}

export function graphButton(run: Pick<RunRef, "id">): Button {
  return button("Graph", "run.graph", { id: run.id });
}

export function whyButton(run: Pick<RunRef, "id">): Button {
  return button("Why?", "run.why", { id: run.id });
}

export function showButton(run: Pick<RunRef, "id">, label = "Show"): Button {
  return button(label, "run.show", { id: run.id });
}

/** As much of a reason as fits in a button or a form's metadata, even if all of it needs escaping. */
export function carried(why: string | undefined): string | undefined {
  return why && clip(why, 900);
}

export function cancelButton({ id, generation }: RunRef, why?: string): Button {
  const confirm = "This cancels the run and stops the tasks that are running.";
  return button("Cancel", "run.cancel", { id, generation, why: carried(why) }, { confirm });
}

/** It names the pause by id, so that it cannot end a later pause of the same target. */
export function resumeButton({ id }: { id: number }, why?: string): Button {
  return button("Resume", "pause.resume", { id, why: carried(why) });
}

export function markButton(run: Pick<RunRef, "id">, state: Mark, why?: string): Button {
  return button(`Mark ${state}`, "run.mark", { id: run.id, state, why: carried(why) });
}

/** Does what typing `/pipelines <text>` would. */
export function verbButton(label: string, text: string): Button {
  return button(label, "verb", text);
}
