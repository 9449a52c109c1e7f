import { readFileSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { checkDatadog } from "../../src/interfaces/doctor/outbound.ts";
import { connectDatadog } from "../../src/reports/metrics/client.ts";
import { installInDatadog } from "../../src/reports/metrics/install.ts";
import { gaugeSeries, tagList } from "../../src/reports/metrics/metric.ts";
import { startDatadog } from "../support/datadog.ts";

const datadog = await startDatadog();
afterAll(() => datadog.close());

const shipped = (file: string) =>
  JSON.parse(readFileSync(new URL(`../../deploy/datadog/${file}`, import.meta.url), "utf8"));

test("the dashboard and monitors arrive exactly as shipped, and installing again doubles nothing", async () => {
  const first = await installInDatadog(datadog.env, []);
  expect(new Set(first.map(({ outcome }) => outcome))).toEqual(new Set(["created"]));
  const second = await installInDatadog(datadog.env, []);
  expect(new Set(second.map(({ outcome }) => outcome))).toEqual(new Set(["updated"]));
  expect(datadog.dashboards).toEqual([{ ...shipped("dashboard.json"), id: "0" }]);
  expect(datadog.monitors).toEqual(
    shipped("monitors.json").map((monitor: object, id: number) => ({ ...monitor, id })),
  );
  expect(datadog.monitors[0]).toMatchObject({
    name: "Signalbox itself is down",
    options: { notify_no_data: true },
  });
});

test("Datadog's own client knows every widget, option and value in them", async () => {
  const { ObjectSerializer } =
    await import("@datadog/datadog-api-client/dist/packages/datadog-api-client-v1/models/ObjectSerializer.js");
  for (const parsed of [
    ObjectSerializer.deserialize(shipped("dashboard.json"), "Dashboard", ""),
    ObjectSerializer.deserialize(shipped("monitors.json"), "Array<Monitor>", ""),
  ]) {
    expect(JSON.stringify(parsed)).not.toMatch(/_unparsed|_data|additionalProperties/);
  }
});

test("installing again keeps whom the monitors notify", async () => {
  await installInDatadog(datadog.env, ["pagerduty-data", "@ops@example.com"]);
  await installInDatadog(datadog.env, []);
  for (const { message } of datadog.monitors)
    expect(message).toMatch(/[^@]*Notify: @pagerduty-data @ops@example.com$/);
});

test("the monitors are installed even if the dashboard is refused", async () => {
  datadog.monitors.length = 0;
  Object.assign(datadog, { fault: { status: 400 }, faultyPath: "/api/v1/dashboard" });
  const installing = installInDatadog(datadog.env, []).finally(() => datadog.recover());
  await expect(installing).rejects.toThrow(/failed/);
  expect(datadog.monitors).toHaveLength(shipped("monitors.json").length);
  await expect(installing).rejects.toThrow(/monitors are in place/);
});

test("a missing or wrong key is named", async () => {
  await expect(installInDatadog({ ...datadog.env, DD_APP_KEY: "" }, [])).rejects.toThrow(/Set DD_APP_KEY/);
  await expect(installInDatadog({ ...datadog.env, DD_APP_KEY: "x" }, [])).rejects.toThrow(
    /Check DD_API_KEY, DD_APP_KEY/,
  );
});

test("the check tells off, good, refused and down apart", async () => {
  expect(await checkDatadog({})).toMatchObject({ state: "off" });
  expect(await checkDatadog(datadog.env)).toMatchObject({ state: "ok" });
  expect((await checkDatadog({ ...datadog.env, DD_API_KEY: "x" })).fix).toMatch(/DD_SITE/);
  datadog.fault = { status: 503 };
  expect(await checkDatadog(datadog.env)).toMatchObject({
    state: "failed",
    message: expect.stringContaining("503"),
  });
  datadog.recover();
});

test("thousands of series with awkward, long tags stay inside Datadog's limits", async () => {
  const long = "Données & Ops: ".repeat(30);
  const series = Array.from({ length: 6000 }, (_, index) =>
    gaugeSeries(
      "large",
      tagList({ pipeline: `${index}${long}`, team: long, task: long, state: "Ends:" }),
      1,
      new Date(),
    ),
  );
  await connectDatadog({ ...datadog.env, DD_ENV: "Prod EU" }).sendSeries(series);
  expect(datadog.violations).toEqual([]);
  expect(datadog.sum("signalbox.large", ["env:prod_eu", "state:ends"])).toBe(6000);
});
