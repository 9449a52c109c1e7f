import { once } from "node:events";
import { createServer, type AddressInfo, type Socket } from "node:net";
import { createInterface } from "node:readline";

interface ReceivedEmail {
  from: string;
  to: string[];
  /** Headers and body as sent, with quoted-printable undone. */
  text: string;
}

function unquoted(text: string): string {
  const end = text.indexOf("\n\n");
  const bytes = text
    .slice(end)
    .replaceAll("=\n", "")
    .replace(/=([0-9A-F]{2})/g, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
  return text.slice(0, end) + Buffer.from(bytes, "latin1").toString();
}

/** A mail server on loopback. Each reply put in `refusals`, such as "451 busy", answers one recipient. */
export async function startSmtp() {
  const emails: ReceivedEmail[] = [];
  const refusals: string[] = [];
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket.on("error", () => socket.destroy()));
    const say = (reply: string) => void socket.write(`${reply}\r\n`);
    let email: ReceivedEmail = { from: "", to: [], text: "" };
    let reading = false;
    say("220 ready");
    createInterface({ input: socket, crlfDelay: Infinity }).on("line", (line) => {
      const address = /<(.*?)>/.exec(line)?.[1] ?? "";
      if (reading && line !== ".") return void (email.text += `${line}\n`);
      if (reading) emails.push({ ...email, text: unquoted(email.text) });
      else if (line.startsWith("MAIL")) email = { from: address, to: [], text: "" };
      else if (line.startsWith("RCPT") && refusals.length > 0) return say(refusals.shift()!);
      else if (line.startsWith("RCPT")) email.to.push(address);
      reading = line === "DATA";
      say(reading ? "354 go on" : "250 ok");
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    emails,
    refusals,
    env: { SMTP_URL: `smtp://127.0.0.1:${(server.address() as AddressInfo).port}` },
    close: () => {
      for (const socket of sockets) socket.destroy();
      server.close();
    },
  };
}
