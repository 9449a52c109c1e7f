import { INVITE } from "../../../../blocks/environment.ts";
import { message } from "../../../../blocks/layout.ts";
import { code, md, mention } from "../../../../blocks/text.ts";
import { firstLine } from "../../../model/text/words.ts";
import type { Services } from "../../../services.ts";
import type { Transaction } from "../../../platform/storage/database.ts";
import { enqueue, type Outgoing, tellAdmins } from "../../../platform/outbox/enqueue.ts";
import { PRIORITIES } from "../../../model/message.ts";
import type { Claimed } from "../../../platform/tables/outbox/sending.ts";

/** The admins hear that a channel or group is gone, and get the alerts that were meant for it. */
export async function reportGone(
  services: Services,
  tx: Transaction,
  row: Claimed,
  reason: string,
): Promise<void> {
  const { destination } = row;
  if (reason === "app_access_restricted") return reportRefused(services, tx, row, reason);
  // Nothing can be fixed for a person who has left. A notice to an admin who has left must not cause another.
  if (/^[UWD]/.test(destination) || isForAdmins(row)) return;
  const remedy = destination.startsWith("S")
    ? "Check that the user group exists, or change the setting that names it."
    : "Invite Signalbox to it, unarchive it, or change the setting or subscription that names it.";
  const text = md`⚠️ Signalbox cannot post to ${mention(destination)} (${code(destination)}: ${reason}). ${remedy} Until then its alerts come to you.`;
  await tellAdmins(services, tx, `to-${destination.toLowerCase()}`, message(text));
  await copyAlertToAdmins(services, tx, row);
}

function isForAdmins({ key }: Claimed): boolean {
  return key.startsWith("undeliverable:") || key.startsWith("copy:");
}

/** Slack refuses a message for good, although its channel or person is there. */
export async function reportRefused(
  services: Services,
  tx: Transaction,
  row: Claimed,
  reason: string,
): Promise<void> {
  if (isForAdmins(row)) return;
  const text = md`⚠️ Slack refuses Signalbox's messages to ${mention(row.destination)} (${code(reason)}). A workspace admin may have restricted the app. Alerts that are refused come to you.`;
  await tellAdmins(services, tx, `${reason}-${row.destination.toLowerCase()}`, message(text));
  await copyAlertToAdmins(services, tx, row);
}

export async function reportUploads(services: Services, tx: Transaction, reason: string): Promise<void> {
  const text = md`⚠️ Slack did not take a file or picture from Signalbox (${code(firstLine(reason))}), so a message went without it. ${code("signalbox doctor --slack-test <channel>")} shows what this workspace allows.`;
  await tellAdmins(services, tx, "uploads", message(text));
}

/** Whoever expected the file reads, in its place, why it is not there. */
export async function reportFileRefused(
  services: Services,
  tx: Transaction,
  row: Claimed,
  reason: string,
): Promise<void> {
  const uninvited = reason === "not_in_channel";
  const why = uninvited
    ? md`Signalbox is not a member of this channel. To add it, type ${code(INVITE)}.`
    : md`Slack refused it (${code(reason)}).`;
  const notice = message(md`📎 ${code(row.payload.file!.name)} could not be attached: ${why}`);
  const place = { to: row.destination, threadOf: row.threadOf ?? undefined };
  await enqueue(services, tx, [
    { key: `${row.key}:refused`, ...place, message: notice, priority: "normal", mode: "once" },
  ]);
  if (!uninvited) await reportUploads(services, tx, reason);
}

async function copyAlertToAdmins(services: Services, tx: Transaction, row: Claimed): Promise<void> {
  const { payload } = row;
  if (PRIORITIES[row.priority] !== "alert" || !payload.message) return;
  const copies = services.project.settings.admins.map((admin): Outgoing => {
    const threadOf = row.threadOf ? `copy:${row.threadOf}:${admin}` : undefined;
    const key = `copy:${row.key}:${admin}`;
    return { key, to: admin, threadOf, message: payload.message, priority: "alert" };
  });
  await enqueue(services, tx, copies);
}
