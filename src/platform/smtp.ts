import { Socket } from "node:net";
import type { SendMailOptions } from "nodemailer";
import { messageOf, PermanentError } from "../model/errors.ts";

export type Email = Pick<
  SendMailOptions,
  "cc" | "bcc" | "replyTo" | "attachments" | "messageId" | "references"
> & {
  from: string;
  to: string[];
  subject: string;
  text?: string;
  html?: string;
};

const TIMEOUT = 30_000;

/** The mailer takes no signal, but it does take a socket. */
function socketFor(signal: AbortSignal): Socket {
  const socket = new Socket({ signal }).on("error", () => {});
  // Connecting revives a socket that was stopped while the server's name was looked up.
  return socket.on("connect", () => signal.aborted && socket.destroy(signal.reason as Error));
}

/** Throws a `PermanentError` when trying again would not help. */
export async function sendEmail(
  smtpUrl: string | undefined,
  email: Email,
  signal?: AbortSignal,
): Promise<{ accepted: string[]; rejected: string[] }> {
  if (!smtpUrl || !/^smtps?:\/\//i.test(smtpUrl)) {
    throw new PermanentError(
      "Email is off: set SMTP_URL, such as smtps://user:password@mail.example.com:465.",
    );
  }
  const { default: nodemailer } = await import("nodemailer");
  signal?.throwIfAborted();
  const transport = nodemailer.createTransport({
    url: smtpUrl,
    socket: signal && socketFor(signal),
    connectionTimeout: TIMEOUT,
    greetingTimeout: TIMEOUT,
    socketTimeout: TIMEOUT,
  });
  try {
    const { accepted, rejected } = await transport.sendMail({ ...email, disableUrlAccess: true });
    return { accepted: accepted.map(String), rejected: rejected.map(String) };
  } catch (error) {
    const { responseCode = 0 } = error as { responseCode?: number };
    const message = `The mail server did not take the email: ${messageOf(error)}`;
    throw responseCode >= 500 ? new PermanentError(message) : new Error(message);
  } finally {
    transport.close();
  }
}
