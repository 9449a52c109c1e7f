import { Socket } from "node:net";
import type { SendMailOptions } from "nodemailer";
import { MINUTE } from "../model/clock.ts";
import { messageOf, PermanentError } from "../model/errors.ts";

export type Email = Pick<
  SendMailOptions,
  "cc" | "bcc" | "replyTo" | "attachments" | "messageId" | "references" | "envelope"
> & {
  from: string;
  to: string[];
  subject: string;
  text?: string;
  html?: string;
};

export interface Sent {
  accepted: string[];
  /** Refused for good. */
  rejected: string[];
  /** Put off with a 4xx, as greylisting does. */
  deferred: string[];
}

/** The server put the whole email off with a 4xx, so nobody has it yet. */
export class Deferred extends Error {}

const TIMEOUT = 30_000;
/** RFC 5321's wait for the reply to a message. The server may have it by then, so giving up sooner sends it twice. */
const REPLY_TIMEOUT = 10 * MINUTE;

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
): Promise<Sent> {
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
    socketTimeout: REPLY_TIMEOUT,
  });
  try {
    const sent = await transport.sendMail({ ...email, disableUrlAccess: true });
    const refusals =
      (sent as { rejectedErrors?: { recipient: string; responseCode: number }[] }).rejectedErrors ?? [];
    const deferred = refusals
      .filter(({ responseCode }) => responseCode < 500)
      .map(({ recipient }) => recipient);
    const rejected = sent.rejected.map(String).filter((address) => !deferred.includes(address));
    return { accepted: sent.accepted.map(String), rejected, deferred };
  } catch (error) {
    const { responseCode = 0 } = error as { responseCode?: number };
    const message = `The mail server did not take the email: ${messageOf(error)}`;
    if (responseCode >= 500) throw new PermanentError(message);
    throw responseCode >= 400 ? new Deferred(message) : new Error(message);
  } finally {
    transport.close();
  }
}
