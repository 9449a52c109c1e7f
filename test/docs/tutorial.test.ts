import { chmodSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { controlsOf } from "../../sandbox/slack/block-kit/controls.ts";
import { folderWith, writeFiles } from "../definitions/project.ts";
import { BLOCKS, ROOT, TUTORIAL } from "../support/docs.ts";
import { type Message, textOf } from "../support/slack.ts";

const tsx = createRequire(import.meta.url).resolve("tsx");

/** Takes out what differs from day to day, and Slack's markup. */
const steady = (text: string) =>
  text
    .replace(/\d{4}-\d\d-\d\d|\b\d\d? [A-Z][a-z]{2}\b( \d{4})?/g, "<date>")
    .replace(/[\d.]+ (m?s|min)( \d+ s)? before/g, "<time> before")
    .replaceAll("<@U0ANA>", "@analyst")
    .replace(/[*`]/g, "");

/** A shell that keeps its folder and exported variables from one block to the next. */
function terminalIn(dir: string) {
  const state = join(folderWith({ state: "" }), "state");
  // "yesterday" must not change its meaning on the way.
  const TZ = new Date().getUTCHours() === 23 ? "Etc/GMT+6" : "UTC";
  const env = { PATH: process.env.PATH, PORT: "0", TZ, state };
  // Given a pipe as its input, bash would read ~/.bashrc.
  const options = { cwd: dir, env, extendEnv: false, stdin: "ignore", all: true } as const;
  const save = `{ export -p; printf 'cd %q\\n' "$PWD"; } > "$state"`;
  return {
    run: async (code: string) => (await execa("bash", ["-ec", `. "$state"\n${code}\n${save}`], options)).all,
    start: (code: string) =>
      execa("bash", ["-ec", code.replace(/^signalbox dev$/m, "exec $&")], { ...options, reject: false }),
  };
}

/** The local Slack, through the requests that its page makes for the analyst. */
function slackAt(url: string) {
  const page = `${url}/page/U0ANA`;
  async function messages(): Promise<Message[]> {
    let text = "";
    for await (const piece of (await fetch(`${page}/stream`)).body!.pipeThrough(new TextDecoderStream()))
      if ((text += piece).includes("\n\n")) break;
    return JSON.parse(text.slice("data: ".length, text.indexOf("\n\n"))).messages;
  }
  async function post(kind: string, action: object) {
    const headers = { "content-type": "application/json" };
    const reply = await fetch(`${page}/${kind}`, { method: "POST", headers, body: JSON.stringify(action) });
    expect(reply.status, await reply.text()).toBe(200);
  }
  return {
    text: async () => (await messages()).map(textOf).join("\n"),
    type: (text: string) => post("send", { channel: "C0ANALYTICS", text }),
    async press(label: string) {
      const reply = (await messages()).findLast(({ ephemeralTo }) => ephemeralTo)!;
      const { blockId, actionId } = controlsOf(reply.blocks).find(
        ({ control }) => control.text?.text === label,
      )!;
      await post("act", { surface: reply.ts, blockId, actionId });
    },
  };
}

test("the tutorial works from start to end, as it is written", { timeout: 240_000 }, async () => {
  const [first, ...steps] = BLOCKS.filter(({ page }) => page === TUTORIAL);
  // What `npm install` would have left.
  const bin = "node_modules/.bin/signalbox";
  const dir = folderWith({ [bin]: `#!/bin/sh\nexec node --import '${tsx}' '${ROOT}/src/main.ts' "$@"` });
  chmodSync(join(dir, bin), 0o755);

  const dev = terminalIn(dir).start(first!.code);
  onTestFinished(async () => {
    dev.kill();
    await dev;
  });
  let banner = "";
  dev.all.on("data", (piece) => (banner += piece));
  await expect.poll(() => banner, { timeout: 120_000 }).toContain("Ctrl-C");
  const slack = slackAt(/Open (\S+)/.exec(banner)![1]!);
  const { url } = JSON.parse(readFileSync(join(dir, "platform/.signalbox/server.json"), "utf8"));

  const terminal = terminalIn(dir);
  let printed = "";
  for (const { where, language, code, lead } of steps) {
    for (const [, label] of lead.matchAll(/Press \*\*(.+?)\*\*/g)) await slack.press(label!);
    if (language === "sh") printed = await terminal.run(code.replace("http://127.0.0.1:3000", url));
    else if (language !== "text")
      writeFiles(await terminal.run("pwd"), { [/^# (\S+)/.exec(code)![1]!]: code });
    else if (code.startsWith("/")) await slack.type(code.trim());
    else {
      // With no words between them, a text is what the command above it printed. Otherwise it is in Slack.
      const seen = async () => steady(lead.trim() ? await slack.text() : printed);
      for (const line of steady(code).trim().split("\n"))
        await expect.poll(seen, { message: where, interval: 100 }).toContain(line);
    }
  }
  await expect.poll(() => terminal.run("signalbox why invoices yesterday")).toContain("succeeded");
});
