import { Command } from "commander";
import { table } from "../interfaces/cli/print.ts";

export function command(): Command {
  const datadog = new Command("datadog").description("Set up Datadog for Signalbox");
  datadog
    .command("install")
    .description("Create or update the dashboard and monitors. Needs DD_API_KEY and DD_APP_KEY.")
    .option("--notify <handles...>", "whom the monitors tell, such as @pagerduty-data or @ops@example.com")
    .action(async ({ notify = [] }: { notify?: string[] }) => {
      const { installInDatadog } = await import("../reports/metrics/install.ts");
      const installed = await installInDatadog(process.env, notify);
      console.log(table(installed.map(({ name, outcome }) => [outcome, name])));
      if (notify.length === 0 && installed.some(({ outcome }) => outcome === "created")) {
        console.log("\nNew monitors notify nobody. Run this again with --notify @someone.");
      }
    });
  return datadog;
}
