import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, expect, test } from "vitest";
import { parse } from "yaml";
import { SYSTEM } from "../../src/model/permissions.ts";
import { listReleases } from "../../src/operations/projects/releases.ts";
import { apiOf } from "../support/api.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { teamFolder, yaml } from "./setup.ts";

const root = join(import.meta.dirname, "../..");
const [, recipe] = /^```yaml\n(# \.github\/workflows.*?)^```/ms.exec(
  readFileSync(join(root, "docs/projects.md"), "utf8"),
)!;
const box = await startTestSignalbox({ files: yaml("ingest", 'schedule: "0 2 * * *"') });
afterAll(() => box.stop());

test(
  "the docs' CI recipe checks a pull request with a token that only reads, and deploys a push",
  { timeout: 180_000 },
  async () => {
    const tokenFor = async (name: string, more: object) =>
      (await apiOf(box)("POST", "/v1/tokens", { name, ...more })).body.token;
    const given = {
      "vars.SIGNALBOX_URL": box.url,
      "secrets.SIGNALBOX_READ_TOKEN": await tokenFor("reads", { scopes: ["read"] }),
      "secrets.SIGNALBOX_DEPLOY_TOKEN": await tokenFor("deploys", {
        scopes: ["deploy"],
        project: "analytics",
      }),
    };
    const tsx = createRequire(import.meta.url).resolve("tsx");
    const { dir } = await teamFolder(box, "analytics", {
      ...yaml("churn", "after: [ingest]"),
      ".gitignore": "node_modules",
      "package.json": "{}",
      // What `npm ci` would have installed.
      "node_modules/.bin/signalbox": `#!/bin/sh\nexec node --import '${tsx}' '${join(root, "src/main.ts")}' "$@"`,
    });
    const bash = (script: string, env = {}) =>
      promisify(execFile)("bash", ["-e", "-c", script], {
        cwd: dir,
        env: {
          PATH: process.env.PATH,
          HOME: dir,
          npm_config_offline: "true",
          npm_config_update_notifier: "false",
          ...env,
        },
      });
    await bash(`printf '%s\\n' .npm >> .gitignore; git init -q; git add .
    git -c user.name=ci -c user.email=ci@example.com commit -qm 'Add the "churn" report for $5'`);

    const workflow = parse(recipe!.replace(/\$\{\{ (\S+) \}\}/g, (_, name) => given[name]));
    async function runJob(name: string) {
      const { env, steps } = workflow.jobs[name];
      let out = "";
      for (const step of steps.filter(({ run }) => run && run !== "npm ci"))
        out += (await bash(step.run, { ...workflow.env, ...env, ...step.env })).stdout;
      return out;
    }
    const releases = async () => (await listReleases(box.services, SYSTEM, {})).releases;
    expect(await runJob("check")).toContain("+ churn");
    expect(await releases()).toHaveLength(1);
    expect(await runJob("deploy")).toContain("Deployed analytics");
    expect((await releases())[0]).toMatchObject({
      project: "analytics",
      deployedBy: "token:deploys",
      why: expect.stringMatching(/^[0-9a-f]+ Add the "churn" report for \$5$/),
    });
  },
);
