import type { Local } from "../../sandbox/local/local.ts";
import { table } from "../interfaces/cli/print.ts";
/** Resolves once a signal has come and `stop` has finished. A second signal ends the process at once. */
export async function serveUntilSignal(stop: (signal: NodeJS.Signals) => Promise<void>): Promise<void> {
  let stopping = false;
  const signal = await new Promise<NodeJS.Signals>((resolve) => {
    for (const name of ["SIGINT", "SIGTERM"] as const) {
      process.on(name, () => {
        if (stopping) process.exit(1);
        // npm passes on the Ctrl-C that the terminal has already sent us, and that echo is no second signal.
        setTimeout(() => (stopping = true), 500).unref();
        resolve(name);
      });
    }
  });
  await stop(signal);
}

/** Where everything is. The address to open comes first. */
export function localBanner({ app, slack, operator }: Local): string {
  const addresses = table([
    ["  HTTP API", app.url, 'In this folder, "signalbox today" and the other commands use it.'],
    ...(app.services.project.extensions.includes("markets")
      ? [["  Sample MDS feed", `${operator.origin}/<any-city>`, `Its token is ${operator.token}.`]]
      : []),
  ]);
  const headline = slack ? `Open ${slack.url}` : "Connected to your Slack workspace.";
  return `\n${headline}\n\n${addresses}\n\nCtrl-C stops it.`;
}
