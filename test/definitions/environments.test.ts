import { expect, onTestFinished, test } from "vitest";
import { startTestSignalbox } from "../support/signalbox.ts";

const files = {
  "signalbox.yml": `
channels: { alerts: C0ALERTS }
pools: { warehouse: 8 }
vars: { schema: analytics, bucket: { env: LAKE_BUCKET }, other: { env: NOT_SET } }
environments:
  staging: { channels: { alerts: C0DATA }, pools: { warehouse: 1 }, vars: { schema: stg } }`,
  "pipelines/a.ts": `import { pipeline } from "signalbox";
export default pipeline({ name: "a" }, ({ task }) => {
  task("script", { script: 'test "$TO" = a-long-bucket-name/stg', env: { TO: "{{ vars.bucket }}/{{ vars.schema }}" } });
  task("code", ({ vars }) => [vars.schema, vars.bucket]);
  task("unset", ({ vars }) => vars.other);
});`,
};

test("a server's tasks get its environment's variables, unredacted, and only one that reads an unset one fails", async () => {
  const box = await startTestSignalbox({
    files,
    env: { SIGNALBOX_ENV: "staging", LAKE_BUCKET: "a-long-bucket-name" },
  });
  onTestFinished(() => box.stop());
  expect((await box.services.engine.catalog()).pools).toEqual({ warehouse: 1 });
  expect(box.services.project.settings.channels.alerts).toBe("C0DATA");
  const { id } = await box.trigger("a");
  await box.finished(id);
  expect(await box.tasks(id)).toMatchObject({
    script: { state: "succeeded" },
    code: { output: ["stg", "a-long-bucket-name"] },
    unset: { state: "failed", error: expect.stringContaining("environment variable NOT_SET") },
  });

  await expect(box.restart(() => (box.env.SIGNALBOX_ENV = "stagng"))).rejects.toThrow(
    /Did you mean "staging"/,
  );
});
