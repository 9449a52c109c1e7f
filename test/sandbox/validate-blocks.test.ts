import { mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { startSlack } from "../support/slack.ts";
import { clientFor, section } from "./sample-app.ts";

test("each shape of payload is recorded once, and the script names those that are refused", async () => {
  const fixtures = await mkdtemp(join(tmpdir(), "blocks-"));
  const slack = await startSlack({ manifest: undefined, fixtures });
  onTestFinished(async () => {
    await Promise.all([slack.close(), rm(fixtures, { recursive: true })]);
  });
  const client = clientFor(slack);
  for (const text of ["one", "two"])
    await client.chat.postMessage({ channel: "C0DATA", text, blocks: [section(text)] });
  await client.views.publish({ user_id: "U0ANA", view: { type: "home", blocks: [section("home")] } });
  expect(await readdir(fixtures)).toHaveLength(2);
  await writeFile(join(fixtures, "bad.json"), JSON.stringify({ blocks: [section("")] }));

  const script = [
    "--import",
    "tsx",
    "scripts/validate-blocks.ts",
    fixtures,
    "--api-url",
    slack.env.SLACK_API_URL,
  ];
  const { stdout, exitCode } = await execa(process.execPath, script, { reject: false });
  expect(stdout).toMatch(/bad\.json: invalid_blocks .*\/blocks\/0\/text\/text/);
  expect(stdout).toContain("accepted 2 of 3");
  expect(exitCode).toBe(1);
});
