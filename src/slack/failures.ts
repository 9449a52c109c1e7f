import { SECOND } from "../model/clock.ts";
import { messageOf } from "../model/errors.ts";

/**
 * - `limited`: wait as told. `unsure`: it may have gone through. `broken`: nothing will work until the token is mended.
 * - `destination`: nobody to deliver to. `target`: the message to edit or reply to is gone. `payload`: send less.
 */
type FailureKind = "limited" | "unsure" | "broken" | "destination" | "target" | "payload";

export interface Failure {
  kind: FailureKind;
  /** Slack's error code, or what went wrong on the way there. */
  reason: string;
  /** In milliseconds. */
  retryAfter?: number;
}

const KINDS: [FailureKind, RegExp][] = [
  ["limited", /^rate_?limited$/],
  ["broken", /^(invalid_auth|not_authed|token_(revoked|expired)|account_inactive|missing_scope)$/],
  [
    "destination",
    /^(channel_not_found|not_in_channel|is_archived|is_inactive|restricted_action.*|messages_tab_disabled|user_(not_found|disabled|not_visible)|no_such_subteam|cannot_dm_bot|plan_upgrade_required|access_denied|ekm_access_denied|no_permission|posting_to_general_channel_denied)$/,
  ],
  [
    "target",
    /^(message_not_found|cant_update_message|edit_window_closed|cannot_reply_to_message|thread_not_found)$/,
  ],
  [
    "payload",
    /^(invalid_(blocks.*|attachments|arguments|metadata_.*)|msg_(blocks_)?too_long|no_text|metadata_too_large|view_too_large)$/,
  ],
];

export function failureOf(error: unknown): Failure {
  const { retryAfter, data } = (error ?? {}) as { retryAfter?: number; data?: { error?: string } };
  if (retryAfter !== undefined)
    return { kind: "limited", reason: "ratelimited", retryAfter: retryAfter * SECOND };
  const code = data?.error;
  if (code === undefined) return { kind: "unsure", reason: messageOf(error) };
  return { kind: KINDS.find(([, codes]) => codes.test(code))?.[0] ?? "unsure", reason: code };
}
