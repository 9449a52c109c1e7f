import { connectionAt } from "./escalation.ts";

/** Someone or something that is notified. */
export interface Recipient {
  kind: "person" | "group" | "channel" | "email" | "webhook";
  /** As it is configured and stored: a Slack id or channel name, a `mailto:` address, a URL or a connection. */
  address: string;
}

export function recipientAt(address: string): Recipient {
  if (address.startsWith("mailto:")) return { kind: "email", address };
  if (/^https?:/i.test(address) || connectionAt(address)) return { kind: "webhook", address };
  if (/^S[A-Z0-9]+$/.test(address)) return { kind: "group", address };
  return { kind: /^[UWD][A-Z0-9]+$/.test(address) ? "person" : "channel", address };
}

/** A person, or each member of a group, gets a direct message. */
export function isDirect({ kind }: Recipient): boolean {
  return kind === "person" || kind === "group";
}
