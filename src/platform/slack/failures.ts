import { SECOND } from "../../model/clock.ts";
import { messageOf } from "../../model/errors.ts";

/**
 * - `limited`: wait as told. `unsure`: it may have gone through. `broken`: nothing will work until the token is mended.
 * - `destination`: nobody to deliver to. `target`: the message to edit or reply to is gone. `payload`: send less.
 * - `file`: send it without the file or picture.
 */
type FailureKind = "limited" | "unsure" | "broken" | "destination" | "target" | "payload" | "file";

export interface Failure {
  kind: FailureKind;
  /** Slack's error code, or what went wrong on the way there. */
  reason: string;
  /** In milliseconds. */
  retryAfter?: number;
  /** Slack answered, with a code that is not listed here. It may or may not pass. */
  unlisted?: boolean;
}

const KINDS: [FailureKind, RegExp][] = [
  ["limited", /^(rate_?limited|message_limit_exceeded)$/],
  [
    "unsure",
    /^(internal_error|fatal_error|service_unavailable|request_timeout|(file_)?update_failed|org_login_required|team_added_to_org|external_channel_migrating)$/,
  ],
  [
    "file",
    /^(file_.*|slack_connect_.*|storage_limit_reached|blocked_file_type|max_file_sharing_exceeded|unable_to_share_files|posting_to_channel_denied|missing_file_data)$/,
  ],
  [
    "broken",
    /^(invalid_auth|not_authed|token_(revoked|expired)|account_inactive|missing_scope|accesslimited|not_allowed_token_type|two_factor_setup_required|team_access_not_granted|enterprise_is_restricted)$/,
  ],
  [
    "destination",
    /^(channel_not_found|invalid_channel|app_access_restricted|not_in_channel|is_archived|is_inactive|restricted_action.*|messages_tab_disabled|user_(not_found|disabled|not_visible)|no_such_subteam|cannot_dm_bot|plan_upgrade_required|access_denied|ekm_access_denied|no_permission|posting_to_general_channel_denied)$/,
  ],
  [
    "target",
    /^(message_not_found|cant_update_message|edit_window_closed|cannot_reply_to_message|thread_not_found)$/,
  ],
  [
    "payload",
    /^(invalid_(blocks.*|view|attachments|arguments|metadata_.*)|msg_(blocks_)?too_long|no_text|block_mismatch|attachment_payload_limit_exceeded|metadata_too_large|view_too_large)$/,
  ],
];

export function failureOf(error: unknown): Failure {
  const { retryAfter, data } = (error ?? {}) as { retryAfter?: number; data?: { error?: string } };
  if (retryAfter !== undefined)
    return { kind: "limited", reason: "ratelimited", retryAfter: retryAfter * SECOND };
  const code = data?.error;
  if (code === undefined) return { kind: "unsure", reason: messageOf(error) };
  const kind = KINDS.find(([, codes]) => codes.test(code))?.[0];
  return kind ? { kind, reason: code } : { kind: "unsure", reason: code, unlisted: true };
}

/** Slack might take the same message in a simpler form. */
export function refusesContent(error: unknown): boolean {
  return ["payload", "file"].includes(failureOf(error).kind);
}
