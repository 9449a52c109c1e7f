import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { type ParsedMail, simpleParser } from "mailparser";
import { SMTPServer } from "smtp-server";

interface ReceivedEmail {
  from: string;
  to: string[];
  /** The headers as sent, then the decoded plain body. */
  text: string;
  mail: ParsedMail;
}

/**
 * A mail server on loopback. Each reply put in `refusals`, such as "451 busy", answers one recipient,
 * and an address that starts with "gone" does not exist.
 */
export async function startSmtp() {
  const emails: ReceivedEmail[] = [];
  const refusals: string[] = [];
  const server = new SMTPServer({
    authOptional: true,
    disableReverseLookup: true,
    disabledCommands: ["STARTTLS"],
    closeTimeout: 1,
    onRcptTo({ address }, _session, done) {
      const reply = address.startsWith("gone") ? "550 No such user" : refusals.shift();
      done(reply && Object.assign(new Error(reply.slice(4)), { responseCode: Number.parseInt(reply) }));
    },
    onData(stream, { envelope }, done) {
      void simpleParser(stream).then((mail) => {
        emails.push({
          from: envelope.mailFrom.address,
          to: envelope.rcptTo.map(({ address }) => address),
          text: `${mail.headerLines.map(({ line }) => line).join("\n")}\n\n${mail.text}`,
          mail,
        });
        done();
      });
    },
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    emails,
    refusals,
    env: { SMTP_URL: `smtp://127.0.0.1:${(server.server.address() as AddressInfo).port}` },
    close: () => server.close(),
  };
}
