import { z } from "zod";
import { listOf } from "../../definitions/schemas/fields.ts";
import { Deferred, sendEmail, type Sent } from "../../platform/smtp.ts";
import { MINUTE } from "../../model/clock.ts";
import { messageOf, PermanentError } from "../../model/errors.ts";
import { asText } from "../../definitions/connections.ts";
import type { JobContext, JobOutcome, JobType } from "../../definitions/job-type.ts";

// A comma or a line break in a parameter must not add a recipient.
const address = z
  .string()
  .regex(/^[^\s@,;:<>"]+@[^\s@,;:<>"]+$/, "Give one email address, or a list of them");
const addresses = listOf(address);
/** A template that stands alone gives its value as it is, which may be a number or rows. */
const content = z.json();

const schema = z
  .strictObject({
    to: addresses,
    cc: addresses.optional(),
    bcc: addresses.optional(),
    replyTo: address.optional(),
    from: z.string().optional().describe("email.from in signalbox.yml by default"),
    subject: z.string().regex(/^[^\r\n]*$/, "A subject cannot hold a line break"),
    text: content.optional(),
    html: z.string().optional(),
  })
  .refine((email) => email.text !== undefined || email.html !== undefined, "Give text or html");

export type EmailSettings = z.infer<typeof schema>;

function escapeHtml(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Greylisting usually ends within a quarter of an hour. */
const PATIENCE = 30 * MINUTE;

type Context = JobContext<EmailSettings>;
/** Who has the email so far. It is kept across retries, which then send it only to the rest. */
type Delivered = {
  generation: number;
  messageId: string;
  accepted: string[];
  rejected: string[];
  deferred: string[];
};

function putOff({ now, startedAt }: Context, why: string): JobOutcome<object> {
  if (now().getTime() - startedAt.getTime() >= PATIENCE) return { state: "failed", error: why };
  return { state: "waiting", handle: {}, checkIn: MINUTE, detail: `another try. ${why}` };
}

async function send(context: Context): Promise<JobOutcome<object>> {
  const { settings, services, checkpoint, run } = context;
  const from = settings.from ?? services.project.settings.email.from;
  if (!from) throw new PermanentError("The email has no sender. Set email.from in signalbox.yml.");
  const saved = checkpoint.value as Delivered | null | undefined;
  const before = saved?.generation === run.generation ? saved : undefined;
  const text = settings.text === undefined ? undefined : asText(settings.text);
  const messageId = before?.messageId ?? `<${context.key}@signalbox>`;
  const email = { ...settings, from, text, messageId, envelope: before && { from, to: before.deferred } };
  let sent: Sent;
  try {
    sent = await sendEmail(services.env.SMTP_URL, email, context.signal);
  } catch (error) {
    if (error instanceof Deferred) return putOff(context, error.message);
    throw error;
  }
  context.log(`Sent to ${sent.accepted.join(", ")}`);
  const accepted = [...(before?.accepted ?? []), ...sent.accepted];
  const rejected = [...(before?.rejected ?? []), ...sent.rejected];
  const { deferred } = sent;
  if (deferred.length > 0) {
    await checkpoint.save({ generation: run.generation, messageId, accepted, rejected, deferred });
    return putOff(context, `The mail server put off ${deferred.join(", ")}. The others were sent the email.`);
  }
  if (rejected.length === 0) return { state: "succeeded", output: { accepted } };
  // A retry would send it to the others again.
  throw new PermanentError(`The mail server refused ${rejected.join(", ")}. The others were sent the email.`);
}

export const emailJob: JobType<EmailSettings, object> = {
  name: "email",
  schema,
  literal: ["from"],
  variables: ["SMTP_URL"],
  escape: { html: escapeHtml },
  start: send,
  // A check that throws is repeated without end, and this one may have sent the email.
  check: (_handle, context) =>
    send(context).catch((error: unknown) => ({
      state: "failed",
      error: messageOf(error),
      permanent: error instanceof PermanentError,
    })),
};
