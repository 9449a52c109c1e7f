import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { runCli } from "../support/cli.ts";
import { startMarkets } from "./setup.ts";

const { box, operator, market, stop } = await startMarkets();
afterAll(stop);
const cli = (...words) => runCli({ SIGNALBOX_URL: box.url, SIGNALBOX_API_TOKEN: box.token }, words);

async function file(name, text) {
  await box.edit({ [name]: text });
  return join(box.dir, name);
}

const csv = (...rows) => file("cities.csv", ["City,Operator,Time zone,MDS URL,Days", ...rows].join("\n"));
const row = (city, zone = "Europe/Paris") => `${city},Beta,${zone},${operator.cityUrl(city)},1`;

test("one city is onboarded, and onboarding it again is previewed first", async () => {
  const city = [
    "onboard-city",
    "San",
    "José",
    "--operator",
    "Acme",
    "--timezone",
    "Costa Rica",
    "--mds-url",
    operator.cityUrl("San José"),
    "--history-days",
    "1",
  ];
  expect(
    await cli(...city, "--credentials", await file("token.txt", `${operator.token}\n`), "--wait"),
  ).toMatchObject({ code: 0, out: expect.stringMatching(/San José.*succeeded/) });
  expect((await cli(...city, "--vans", "3")).out).toMatch(/already a market.*Vans: none → 3.*Add --yes/s);
  expect(await market("acme-san-jose")).toMatchObject({ timezone: "America/Costa_Rica", vans: null });
});

test("a CSV's problems are listed by row, and a clean one starts once its operator has credentials", async () => {
  expect(await cli("onboard-city", await csv(row("Lyon"), row("Nice", "Mars")), "--yes")).toMatchObject({
    code: 1,
    out: expect.stringMatching(/^Row 3 \(Nice\): Time zone/),
  });
  const clean = await csv(row("Lyon"), row("Nice"));
  expect(await cli("onboard-city", clean, "--yes")).toMatchObject({
    code: 1,
    out: expect.stringMatching(/Beta has no credentials yet/),
  });
  await cli(
    "markets",
    "credentials",
    "Beta",
    "--mds-url",
    operator.cityUrl("Lyon"),
    "--credentials",
    join(box.dir, "token.txt"),
  );
  expect((await cli("onboard-city", clean)).out).toMatch(/beta-lyon.*new.*Nothing was started/s);
  expect((await cli("onboard-city", clean, "--yes", "--wait")).code).toBe(0);
  expect((await cli("markets", "beta")).out).toMatch(/beta-lyon.*active.*beta-nice.*active/s);
});

test("a market is edited and shown, and its boundary comes back as it was printed", async () => {
  expect((await cli("markets", "edit", "lyon", "--shifts", "6am, 2pm")).out).toMatch(
    /Shifts: none → 06:00, 14:00/,
  );
  expect((await cli("markets", "show", "lyon")).out).toMatch(/MDS 1\.2.*06:00, 14:00.*km²/s);
  const { boundary } = await market("beta-lyon");
  await cli(
    "markets",
    "boundary",
    "lyon",
    "--upload",
    await file("lyon.geojson", (await cli("markets", "boundary", "lyon")).out),
  );
  expect(await market("beta-lyon")).toMatchObject({ boundary, boundaryFacts: { source: "uploaded" } });
});
