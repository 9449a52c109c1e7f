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
  "groups:read groups:history users:read users:read.email usergroups:read files:read files:write",
].flatMap((line) => line.split(" "));

const PERMISSIVE: Pick<Manifest, "features" | "settings"> = {
  features: { app_home: { home_tab_enabled: true, messages_tab_enabled: true } },
  settings: { event_subscriptions: { bot_events: ["app_home_opened"] } },
};

export async function install(manifestPath?: string, scopes?: string[]): Promise<Installation> {
  const secret = (): string => randomBytes(16).toString("hex");
  const manifest = manifestPath ? (parse(await readFile(manifestPath, "utf8")) as Manifest) : undefined;
  const { features, settings } = manifest ?? PERMISSIVE;
  return {
    botToken: `xoxb-sandbox-${secret()}`,
    appToken: `xapp-sandbox-${secret()}`,
    signingSecret: secret(),
    scopes: scopes ?? (manifest ? (manifest.oauth_config?.scopes?.bot ?? []) : EVERY_SCOPE),
    commands: manifest && (features?.slash_commands ?? []),
    shortcuts: features?.shortcuts ?? [],
    events: settings?.event_subscriptions?.bot_events ?? [],
    homeTab: features?.app_home?.home_tab_enabled ?? false,
    messagesTab: features?.app_home?.messages_tab_enabled ?? false,
  };
}

export function requireScope({ scopes }: Installation, scope: string): void {
  if (!scopes.includes(scope)) throw new SlackError("missing_scope", [scope]);
}
