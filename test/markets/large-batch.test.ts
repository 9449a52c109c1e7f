import { afterAll, expect, test } from "vitest";
import { startMarketsInSlack } from "./setup.ts";

const { box, slack, operator, api, query, stop } = await startMarketsInSlack();
const ops = slack.as("U0OPS");
afterAll(stop);

test(
  "a CSV of 1,000 cities is previewed, started and followed in one message",
  { timeout: 120_000 },
  async () => {
    // Held, since reading 1,000 histories takes minutes.
    await api("POST", "/v1/pauses", { target: "onboard-city" });
    const rows = Array.from({ length: 1000 }, (_, index) => `Town ${index}`).map(
      (city) => `${city},Acme,America/New_York,${operator.cityUrl(city)},1`,
    );
    const file = ops.upload("cities.csv", ["city,operator,timezone,mdsUrl,historyDays", ...rows].join("\n"));
    await ops.command("/onboard-city");
    await ops.click(await ops.modal(/MDS URL/), "Many cities? Use a CSV");
    await ops.submit(await ops.modal(/CSV file/), { "CSV file": file });
    await ops.submit(await ops.modal(/1,000 cities of 1 operator/), { "Acme's MDS token": operator.token });

    const started = () => query("select count(*) from runs where pipeline = 'onboard-city'");
    await expect.poll(started, { timeout: 60_000 }).toEqual([{ count: 1000 }]);
    await box.advance(5_000);
    await slack.message("C0GENERAL", /Onboarding 1,000 cities/);
    expect(slack.messages("C0GENERAL")).toHaveLength(1);
    expect(slack.refusals).toEqual([]);
  },
);
