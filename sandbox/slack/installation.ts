import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { AppsManifestCreateArguments } from "@slack/web-api";
import { parse } from "yaml";
import { SlackError } from "./faults.ts";

type Manifest = AppsManifestCreateArguments["manifest"];
export type SlashCommand = NonNullable<NonNullable<Manifest["features"]>["slash_commands"]>[number];

/** The app as the workspace has it installed. Without a manifest, it may do everything. */
export interface Installation {
  botToken: string;
  appToken: string;
  signingSecret: string;
  scopes: string[];
  commands?: SlashCommand[];
  shortcuts: { name: string; callback_id: string }[];
  events: string[];
  homeTab: boolean;
  messagesTab: boolean;
}

const EVERY_SCOPE = [
  "commands chat:write chat:write.public im:write im:read im:history channels:read channels:history",
  "channels:join groups:read groups:history users:read usergroups:read files:read files:write",
].flatMap((line) => line.split(" "));

export async function install(manifestPath?: string, scopes?: string[]): Promise<Installation> {
  const secret = (): string => randomBytes(16).toString("hex");
  const credentials = {
    botToken: `xoxb-sandbox-${secret()}`,
    appToken: `xapp-sandbox-${secret()}`,
    signingSecret: secret(),
  };
  if (!manifestPath)
    return {
      ...credentials,
      scopes: scopes ?? EVERY_SCOPE,
      shortcuts: [],
      events: ["app_home_opened"],
      homeTab: true,
      messagesTab: true,
    };

  const { features, oauth_config, settings } = parse(await readFile(manifestPath, "utf8")) as Manifest;
  return {
    ...credentials,
    scopes: scopes ?? oauth_config?.scopes?.bot ?? [],
    commands: features?.slash_commands ?? [],
    shortcuts: features?.shortcuts ?? [],
    events: settings?.event_subscriptions?.bot_events ?? [],
    homeTab: features?.app_home?.home_tab_enabled ?? false,
    messagesTab: features?.app_home?.messages_tab_enabled ?? false,
  };
}

export function requireScope({ scopes }: Installation, scope: string): void {
  if (!scopes.includes(scope)) throw new SlackError("missing_scope", [scope]);
}
