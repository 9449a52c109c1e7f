import { once } from "node:events";
import { type AddressInfo, createServer, Socket } from "node:net";
import { SMTPServer } from "smtp-server";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { sendEmail } from "../../src/platform/smtp.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { startSmtp } from "../support/smtp.ts";
import { begin, HOSTILE, projectOf, runTask } from "./project.ts";

const text = "{{ params.text }}";
const smtp = await startSmtp();
const received = smtp.emails;
let box: TestSignalbox;

beforeAll(async () => {
  const email = { to: "data@example.com", subject: "Report for {{ date }}", text: "Done" };
  const jobs = {
    body: { email: { ...email, bcc: ["audit@example.com"], text: `Note: ${text}`, html: `<p>${text}</p>` } },
    subject: { email: { ...email, subject: `About ${text}` } },
    recipient: { email: { ...email, to: ["data@example.com", text] }, retries: 1 },
  };
  box = await startTestSignalbox({
    files: projectOf(jobs, { email: { from: "signalbox@example.com" } }),
    env: smtp.env,
  });
});
afterAll(async () => {
  await box.stop();
  smtp.close();
});

test("a templated email arrives, with awkward text as text in both bodies", async () => {
  expect((await runTask(box, "body", { text: HOSTILE })).state).toBe("succeeded");
  const { to, mail } = received.at(-1)!;
  expect([to, mail.subject]).toEqual([["data@example.com", "audit@example.com"], "Report for 2027-02-01"]);
  // Mail has one way to end a line.
  expect(mail.text!.trimEnd()).toBe(`Note: ${HOSTILE.replace("\r", "")}`);
  expect(mail.html).toContain("&#60;b&#62;&#38;amp;");
  expect(mail.html).not.toContain("<b>");
});

test("a subject keeps awkward text, but refuses a line break", async () => {
  const oneLine = HOSTILE.replace(/[\r\n]/g, "");
  await runTask(box, "subject", { text: oneLine });
  expect(received.at(-1)!.mail.subject).toBe(`About ${oneLine}`);
  expect((await runTask(box, "subject", { text: HOSTILE })).error).toContain("cannot hold a line break");
});

test("a parameter is one recipient, never two", async () => {
  const { error } = await runTask(box, "recipient", { text: "a@example.com, b@example.com" });
  expect(error).toContain("Give one email address");
});

test("a refused recipient fails the task by name, and the others are not sent it twice", async () => {
  const before = received.length;
  const task = await runTask(box, "recipient", { text: "gone@example.com" });
  expect(task).toMatchObject({
    state: "failed",
    attempts: 1,
    error: expect.stringContaining("gone@example.com"),
  });
  expect(received.slice(before).map(({ to }) => to)).toEqual([["data@example.com"]]);
});

test.each([
  ["one recipient", 1, [["b@example.com"], ["data@example.com"]]],
  ["every recipient", 2, [["data@example.com", "b@example.com"]]],
])("when the server puts off %s, each still gets the email once", async (_who, count, deliveries) => {
  const before = received.length;
  smtp.refusals.push(...Array(count).fill("450 Greylisted"));
  const task = await (await begin(box, "recipient", { text: "b@example.com" })).ended(30_000);
  expect(task).toMatchObject({ state: "succeeded", attempts: 1 });
  expect(received.slice(before).map(({ to }) => to)).toEqual(deliveries);
});

test("a server has ten minutes to accept a message, since giving up sooner would send it twice", async () => {
  const limits = vi.spyOn(Socket.prototype, "setTimeout");
  onTestFinished(() => limits.mockRestore());
  await sendEmail(smtp.env.SMTP_URL, {
    from: "a@example.com",
    to: ["b@example.com"],
    subject: "Hi",
    text: "Hi",
  });
  expect(limits).toHaveBeenCalledWith(600_000);
});

test("an email that is stopped while the server is slow is never sent", async () => {
  const slow = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void slow.close());
  await once(slow, "listening");
  const stop = new AbortController();
  const email = { from: "a@example.com", to: ["b@example.com"], subject: "Late", text: "Late" };
  const sending = sendEmail(`smtp://127.0.0.1:${(slow.address() as AddressInfo).port}`, email, stop.signal);
  const failure = sending.catch((error: Error) => error.message);
  const [socket] = await once(slow, "connection");
  stop.abort();
  socket.on("error", () => {}).write("220 ready\r\n");
  const heard = await new Promise((resolve) => socket.once("data", resolve).once("close", () => resolve("")));
  socket.destroy();
  expect([String(heard), await failure]).toEqual(["", expect.stringContaining("did not take")]);
});

test("an email that can be stopped is still encrypted from the first byte with smtps", async () => {
  const secure: boolean[] = [];
  const server = new SMTPServer({
    secure: true,
    authOptional: true,
    disableReverseLookup: true,
    closeTimeout: 1,
    onData(stream, session, done) {
      secure.push(session.secure);
      stream.on("end", done).resume();
    },
  }).on("error", () => {});
  onTestFinished(() => server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `smtps://127.0.0.1:${(server.server.address() as AddressInfo).port}`;
  const email = { from: "a@example.com", to: ["b@example.com"], subject: "Hello", text: "Hello" };
  const { signal } = new AbortController();
  await expect(sendEmail(url, email, signal)).rejects.toThrow(/certificate/);
  await sendEmail(`${url}?tls.rejectUnauthorized=false`, email, signal);
  expect(secure).toEqual([true]);
});
