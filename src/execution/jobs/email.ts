import { z } from "zod";
import { listOf } from "../../definitions/schemas/fields.ts";
import { sendEmail } from "../../platform/smtp.ts";
import { PermanentError } from "../../model/errors.ts";
import { asText } from "../../definitions/connections.ts";
import type { JobType } from "../../definitions/job-type.ts";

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

export const emailJob: JobType<EmailSettings, never> = {
  name: "email",
  schema,
  literal: ["from"],
  variables: ["SMTP_URL"],
  escape: { html: escapeHtml },
  async start({ settings, services, key, signal, log }) {
    const from = settings.from ?? services.project.settings.email.from;
    if (!from) throw new PermanentError("The email has no sender. Set email.from in signalbox.yml.");
    const text = settings.text === undefined ? undefined : asText(settings.text);
    const email = { ...settings, from, text, messageId: `<${key}@signalbox>` };
    const { accepted, rejected } = await sendEmail(services.env.SMTP_URL, email, signal);
    log(`Sent to ${accepted.join(", ")}`);
    if (rejected.length === 0) return { state: "succeeded", output: { accepted } };
    // A retry would send it to the others again.
    throw new PermanentError(
      `The mail server refused ${rejected.join(", ")}. The others were sent the email.`,
    );
  },
};
