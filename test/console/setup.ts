import { once } from "node:events";
import { createServer } from "node:net";
import { settingsFile, startMarkets } from "../markets/setup.ts";
import { startSlack } from "../support/slack.ts";

export const MARKUP = `<img src=x onerror="document.title='attacked'"><b id="injected">`;

const FILES = {
  "pipelines/ingest.yml": `
name: ingest
team: data
tags: [tier1]
owners: [U0OWNER]
description: ${JSON.stringify(MARKUP)}
schedule: "0 * * * *"
start: "2027-03-05T09:00:00Z"
tasks:
  load: { label: ${JSON.stringify(MARKUP)}, script: "if test -e broken; then cat broken; exit 1; fi" }`,
  "pipelines/report.yml": `
name: report
team: analytics
schedule: "0 13 * * *"
sla: "14:00"
after: [{ pipeline: ingest, fresh: 2h }]
tasks:
  build: { script: "true" }`,
  "pipelines/feeds.yml": `
name: feeds
tasks:
  load: { forEach: [good, bad], script: 'echo "feed $FEED"; test $FEED = good', env: { FEED: "{{ item }}" } }`,
};

async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return String(port);
}

/** At 12:30, with an hourly `ingest` that has succeeded four times. A file named `broken` makes it fail. */
export async function startConsole(files = {}) {
  await import("../../scripts/build-console.js");
  let clock = { now: () => new Date("2027-03-05T12:30:00Z") };
  const users = [{ id: "U0VIEWER", name: "listed-guest", guest: true }];
  const slack = await startSlack({ users, clock: { now: () => clock.now() } });
  const PORT = await freePort();
  const settings = `${settingsFile()["signalbox.yml"]}\nviewers: [U0VIEWER]\n`;
  const markets = await startMarkets({
    env: { ...slack.env, PORT, SIGNALBOX_PUBLIC_URL: `http://127.0.0.1:${PORT}` },
    files: { ...FILES, "signalbox.yml": settings, ...files },
  });
  const { box } = markets;
  clock = box.clock;
  await slack.connected();
  await box.settle();

  async function call(cookie, path, body?) {
    const response = await fetch(`${box.url}/console/api/${path}`, {
      method: body ? "POST" : "GET",
      headers: { cookie, "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    return { status: response.status, headers: response.headers, text: await response.text() };
  }
  const linkFor = async (user) => consoleLinkIn(await slack.as(user).ask("/pipelines console"));
  const useLink = (link) => call("", "sign-in", { secret: new URL(link).hash.slice(1) });
  const cookieFrom = async (link) => (await useLink(link)).headers.get("set-cookie").split(";")[0];
  return {
    ...markets,
    slack,
    settings,
    call,
    linkFor,
    useLink,
    cookieFrom,
    signIn: async (user) => cookieFrom(await linkFor(user)),
    async view(cookie, address) {
      const [answer] = JSON.parse((await call(cookie, "read", { views: [[address, ""]] })).text).answers;
      return answer.data ?? answer.error;
    },
    async stop() {
      await markets.stop();
      await slack.close();
    },
  };
}

export function consoleLinkIn(message) {
  return /<(http[^|<>]*\/console[^|<>]*)\|/
    .exec(JSON.stringify(message.blocks))?.[1]
    .replaceAll("&amp;", "&");
}
