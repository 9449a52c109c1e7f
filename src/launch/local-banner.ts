import type { Local } from "../../sandbox/local/local.ts";
import { table } from "../interfaces/cli/table.ts";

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
