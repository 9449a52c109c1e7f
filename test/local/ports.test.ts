import { expect, onTestFinished, test } from "vitest";
import { startLocal } from "../../sandbox/local/local.ts";
import { readState } from "../../sandbox/local/saved-state.ts";
import { startSampleOperator } from "../../sandbox/mds/operator.ts";
import { folderWith } from "../definitions/project.ts";
import { apiOf } from "../support/api.ts";
import { TestPerson } from "../support/slack-person.ts";

const portOf = (url) => Number(new URL(url).port);

let candidate = Number(process.env.PORT || 20_000) + 10;

/** The first of three free ports in a row. */
async function freePorts() {
  const port = (candidate += 3);
  const taken = await Promise.all(
    [0, 1, 2].map((step) =>
      startSampleOperator({ port: port + step }).then(
        (server) => server.close().then(() => false),
        () => true,
      ),
    ),
  );
  return taken.includes(true) ? freePorts() : port;
}

test(
  "PORT moves the page and the sample operator, and the markets that read it follow",
  { timeout: 120_000 },
  async () => {
    const [stateDir, project] = [folderWith({}), folderWith({ "signalbox.yml": "admins: [U0ADMIN]" })];
    for (const isFirst of [true, false]) {
      const port = await freePorts();
      const env = { PORT: String(port), SIGNALBOX_DIR: project };
      const local = await startLocal({ env, stateDir, state: await readState(stateDir), suggest: () => [] });
      try {
        const { app, slack, operator, token } = local;
        expect([app.url, slack!.url, operator.origin].map(portOf)).toEqual([port, port + 1, port + 2]);
        const api = apiOf({ url: app.url, token });
        const mdsUrl = operator.cityUrl("Boston");
        const params = {
          city: "Boston",
          operator: "Acme",
          timezone: "America/New_York",
          mdsUrl,
          historyDays: 1,
        };
        const { body } = await api("POST", "/v1/markets", {
          params: { ...params, ...(isFirst && { mdsToken: operator.token }) },
        });
        if (isFirst)
          await expect
            .poll(async () => (await api("GET", `/v1/runs/${body.run.id}`)).body.state, { timeout: 60_000 })
            .toBe("succeeded");
        else expect(body).toEqual({ key: "acme-boston", changes: [] });
      } finally {
        await local.stop();
      }
    }
  },
);

test(
  "under a suffix, the sandbox has the commands and the bot that messages name",
  { timeout: 120_000 },
  async () => {
    const stateDir = folderWith({});
    const project = folderWith({ "signalbox.yml": "admins: [U0ADMIN]\nslack: { suffix: staging }" });
    const env = { PORT: String(await freePorts()), SIGNALBOX_DIR: project };
    const local = await startLocal({ env, stateDir, state: await readState(stateDir), suggest: () => [] });
    onTestFinished(() => local.stop());
    const admin = new TestPerson(local.slack!, "U0ADMIN", "C0GENERAL", new Map());
    await admin.ask("/pipelines-staging help", /mention @Signalbox-staging/);
    expect((await admin.say("@Signalbox-staging help")).text).toBe("<@U0BOT> help");
    await admin.reply(/Start and rerun/);
  },
);
