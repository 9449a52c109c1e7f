import { Command } from "commander";
import { connect } from "../interfaces/cli/connect.ts";
import { table } from "../interfaces/cli/print.ts";

interface Options {
  notify?: string[];
  publicUrl?: string;
  webhook: string;
  newToken?: boolean;
}

/** One that can send alerts and do nothing else. Its name has the time in it, since a name is never used twice. */
async function makeToken(): Promise<string> {
  const name = `datadog-${new Date().toISOString().replace(/\D/g, "").slice(0, 14)}`;
  const api = await connect(undefined);
  return (await api.post<{ token: string }>("/v1/tokens", { name, scopes: ["alerts"] })).token;
}

export function command(): Command {
  const datadog = new Command("datadog").description("Set up Datadog for Signalbox");
  datadog
    .command("install")
    .description(
      "Create or update the dashboard, the monitors and the webhook. Needs DD_API_KEY and DD_APP_KEY.",
    )
    .option("--notify <handles...>", "whom the monitors tell, such as @pagerduty-data or @ops@example.com")
    .option("--public-url <url>", "where Datadog reaches Signalbox (default: SIGNALBOX_PUBLIC_URL)")
    .option("--webhook <name>", "the webhook's name, for a second installation", "signalbox")
    .option("--new-token", "give the webhook a new token")
    .action(async ({ notify = [], publicUrl, webhook: name, newToken }: Options) => {
      const { installInDatadog } = await import("../reports/metrics/install.ts");
      const installed = await installInDatadog(process.env, notify);
      console.log(table(installed.map(({ name, outcome }) => [outcome, name])));
      if (notify.length === 0 && installed.some(({ outcome }) => outcome === "created")) {
        console.log("\nNew monitors notify nobody. Run this again with --notify @someone.");
      }
      const url = publicUrl || process.env.SIGNALBOX_PUBLIC_URL;
      if (!url)
        return console.log(
          "\nFor Datadog's own alerts to come to Signalbox, run this again with --public-url.",
        );
      const { installWebhook } = await import("../reports/metrics/webhook.ts");
      const webhook = await installWebhook(process.env, { name, url, makeToken, newToken });
      console.log(table(webhook.map((one) => [one.outcome, one.name])));
      console.log(`\nAdd @webhook-${name} to the message of each monitor that should come to Signalbox.`);
    });
  return datadog;
}
