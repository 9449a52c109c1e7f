import type { AppsManifestCreateArguments } from "@slack/web-api";
import { stringify } from "yaml";
import { suffixed } from "../../../blocks/environment.ts";
import type { Feature } from "../../../commands/toolkit/feature.ts";
import { BOT_SCOPES } from "../../platform/slack/scopes.ts";
import { withPartitionWord } from "../../model/partition.ts";

type Manifest = AppsManifestCreateArguments["manifest"];

export interface ManifestOptions {
  suffix?: string | undefined;
  /** Where Slack reaches Signalbox, for HTTP mode. */
  publicUrl?: string | undefined;
}

/** Of the verbs of `/pipelines`, those that its hint has room for. */
const HINTED = ["today", "why", "show", "logs", "history", "lineage", "pause"];

/** The Slack app that these features need. */
export function manifestOf(features: Feature[], { suffix, publicUrl }: ManifestOptions = {}): Manifest {
  const verbs = features.flatMap((feature) => feature.verbs ?? []);
  const hinted = HINTED.filter((name) => verbs.some((verb) => verb.name === name));
  const commands = [
    ...verbs.filter(({ slash }) => slash),
    { name: "pipelines", summary: "See and steer your pipelines", usage: [...hinted, "help"].join(" | ") },
  ];
  const shortcuts = verbs.flatMap(({ name, shortcut, summary }) =>
    shortcut ? [{ name: shortcut, type: "global" as const, callback_id: name, description: summary }] : [],
  );
  const hasHome = features.some(({ home }) => home);
  const url = publicUrl && `${publicUrl.replace(/\/+$/, "")}/slack/events`;
  return {
    display_information: {
      name: suffix ? `Signalbox (${suffix})` : "Signalbox",
      description: "Run, watch and rerun your pipelines, and hear when they need you.",
      background_color: "#1f2a37",
    },
    features: {
      bot_user: { display_name: suffixed("Signalbox", suffix), always_online: true },
      app_home: {
        home_tab_enabled: hasHome,
        messages_tab_enabled: true,
        messages_tab_read_only_enabled: false,
      },
      ...(shortcuts.length > 0 && { shortcuts }),
      slash_commands: commands.map(({ name, summary, usage }) => ({
        command: `/${suffixed(name, suffix)}`,
        description: summary,
        usage_hint: usage && withPartitionWord(usage),
        should_escape: true,
        url,
      })),
    },
    oauth_config: { scopes: { bot: BOT_SCOPES as never } },
    settings: {
      socket_mode_enabled: !url,
      interactivity: { is_enabled: true, request_url: url, message_menu_options_url: url },
      event_subscriptions: {
        request_url: url,
        bot_events: [...(hasHome ? (["app_home_opened"] as const) : []), "app_mention", "message.im"],
      },
      org_deploy_enabled: false,
      token_rotation_enabled: false,
    },
  };
}

export function manifestText(features: Feature[], options: ManifestOptions = {}): string {
  const command = options.publicUrl ? "signalbox manifest --http <url>" : "signalbox manifest";
  return [
    `# Printed by "${command}". See docs/slack-setup.md.`,
    "# Paste it at https://api.slack.com/apps > Create New App > From a manifest.",
    stringify(manifestOf(features, options), { lineWidth: 0 }).trimEnd(),
  ].join("\n");
}
