// Asks Slack itself whether it accepts the Block Kit that the tests produce. It needs no token.
//
//   SIGNALBOX_BLOCK_FIXTURES=/tmp/blocks npm run test:long
//   npx tsx scripts/validate-blocks.ts /tmp/blocks
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { LogLevel, WebAPIPlatformError, WebClient } from "@slack/web-api";
import { Command } from "commander";

/** Slack's complaint about one payload, if it has one. The client waits out rate limits by itself. */
async function complaintAbout(client: WebClient, path: string): Promise<string | undefined> {
  try {
    await client.apiCall(
      "blocks.validate",
      JSON.parse(await readFile(path, "utf8")) as Record<string, unknown>,
    );
    return undefined;
  } catch (error) {
    if (!(error instanceof WebAPIPlatformError)) throw error;
    const { error: code, errors, response_metadata } = error.data as typeof error.data & { errors?: unknown };
    return `${code} ${JSON.stringify(errors ?? response_metadata?.messages ?? [])}`;
  }
}

async function validate(folder: string, { apiUrl }: { apiUrl: string }): Promise<void> {
  const names = (await readdir(folder)).filter((name) => name.endsWith(".json")).sort();
  if (names.length === 0)
    throw new Error(`${folder} has no payloads. Run the tests with SIGNALBOX_BLOCK_FIXTURES set to it.`);

  const options = {
    slackApiUrl: apiUrl,
    timeout: 10_000,
    retryConfig: { retries: 3 },
    logLevel: LogLevel.ERROR,
  };
  const client = new WebClient(undefined, options);
  let accepted = 0;
  for (const path of names.map((name) => join(folder, name))) {
    const complaint = await complaintAbout(client, path);
    if (complaint) console.log(`${path}: ${complaint}`);
    else accepted += 1;
  }
  console.log(`${apiUrl} accepted ${accepted} of ${names.length} payloads.`);
  if (accepted < names.length) process.exitCode = 1;
}

const program = new Command("validate-blocks")
  .description("Send recorded Block Kit payloads to Slack's blocks.validate")
  .argument("<folder>", "what SIGNALBOX_BLOCK_FIXTURES named during a test run")
  .option("--api-url <url>", "the Web API to ask", "https://slack.com/api/")
  .action(validate);
await program.parseAsync().catch((error: Error) => program.error(error.message));
