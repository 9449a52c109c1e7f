import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { call } from "../lib/api.ts";
import { useSession } from "../lib/session.ts";

export interface Selection {
  runIds: number[];
  days: { pipeline: string; date: string; partition?: string | undefined }[];
}

/** Asks for the preview in Slack, where the rerun is confirmed. */
export function Rerun({ selection }: { selection: Selection }): JSX.Element {
  const { inSlack } = useSession();
  const [downstream, setDownstream] = useState(false);
  const [outcome, setOutcome] = useState<{ text: string; state: string }>();
  useEffect(() => setOutcome(undefined), [JSON.stringify(selection), downstream]);
  function send(): void {
    setOutcome({ state: "running", text: "Making the preview…" });
    call("preview", { ...selection, downstream }).then(
      () =>
        setOutcome({
          state: "succeeded",
          text: "The preview is in your Slack direct messages. Confirm it there.",
        }),
      (error: Error) => setOutcome({ state: "failed", text: error.message }),
    );
  }
  if (!inSlack) return <span class="muted">To rerun from here, sign in through Slack.</span>;
  return (
    <div class="rerun">
      <label>
        <input type="checkbox" checked={downstream} onChange={() => setDownstream(!downstream)} /> With
        downstream
      </label>
      <button class="primary" disabled={outcome?.state === "running"} onClick={send}>
        Rerun
      </button>
      <p role="status" class={outcome && `outcome is-${outcome.state}`}>
        {outcome?.text}
      </p>
    </div>
  );
}
