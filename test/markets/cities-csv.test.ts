import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readCityTable } from "../../src/markets/cities-csv.ts";
import { CITY_PARAMS, paramsOf, readCityRequest } from "../../src/markets/city-request.ts";
import { marketKey, slug } from "../../src/markets/key.ts";
import { searchZones } from "../../src/markets/zone-search.ts";

const policy = { allowHosts: [] };
const table = (csv) => readCityTable(Buffer.from(csv), CITY_PARAMS);
const cities = (csv) => table(csv).rows.map(({ cells }) => readCityRequest(cells, policy));
const paris = {
  city: "Paris",
  operator: "Acme",
  timezone: "Europe/Paris",
  mdsUrl: "https://mds.example.com/paris",
};
const read = (fields) => readCityRequest({ ...paris, ...fields }, policy);

const CLEAN = `city,operator,timezone,mdsUrl,warehouses,shifts,vans
São Paulo,Acme,America/Sao_Paulo,https://mds.example.com/sp,"Depósito 2, -23.55, -46.63 | Sul, -23.6, -46.7","06:00, 14:30",4
Köln,Acme,Europe/Berlin,https://mds.example.com/koeln,,,
`;

describe("files", () => {
  test("a clean file gives its markets", () => {
    expect(cities(CLEAN).map(({ request }) => request)).toMatchObject([
      {
        key: "acme-sao-paulo",
        historyDays: 90,
        details: {
          warehouses: [
            { name: "Depósito 2", lat: -23.55, lng: -46.63 },
            { name: "Sul", lat: -23.6, lng: -46.7 },
          ],
          shifts: ["06:00", "14:30"],
          vans: 4,
        },
      },
      { key: "acme-koln", city: "Köln" },
    ]);
  });

  test.each([
    ["a byte-order mark and CRLF", `\ufeff${CLEAN.replaceAll("\n", "\r\n")}`],
    [
      "a title and blank rows",
      `Spring "launch", wave 2\n\n,,,\n${CLEAN.replace("\nKöln", "\n\n,,,,,,\nKöln")}\n\n`,
    ],
    [
      "other headings",
      CLEAN.replace(/.*/, "CITY,Operator Name, Time Zone ,MDS URL,Warehouse,Shift_Starts,VANS"),
    ],
    ["decomposed accents", CLEAN.normalize("NFD")],
    [
      "semicolons and decimal commas",
      `sep=;\ncity;operator;timezone;mds url;warehouses;shifts;vans;
São Paulo;Acme;america/sao paulo;https://mds.example.com/sp;"Depósito 2; -23,55; -46,63\nSul -23,6 -46,7";6h, 2:30 PM;4,0;
Köln;Acme;Berlin;mds.example.com/koeln/;;;;`,
    ],
  ])("a file with %s gives the same markets", (_, csv) => expect(cities(csv)).toEqual(cities(CLEAN)));

  test("rows are numbered as the spreadsheet numbers them", () => {
    expect(table(`Title\n\n${CLEAN}`).rows.map(({ row }) => row)).toEqual([4, 5]);
  });

  test.each([
    ["", /no header row/],
    [CLEAN + "\n".repeat(20_000) + "x", /more than 10000 rows/],
    [CLEAN.replace("vans", "x,".repeat(300)), /more than 200 columns/],
    ["city,operator\nParis,Acme", /lacks Time zone, MDS URL/],
    ["city,operator,timezone,url\n", /no cities/],
    [CLEAN.replace("vans", "API token"), /never in the file/],
    [CLEAN.replace("warehouses", "wharehouses"), /Did you mean "Warehouses"/],
    [CLEAN.replace("vans", "zone"), /two columns for Time zone/],
    [`${CLEAN}"Lyon,Acme`, /Row 4 has a quote/],
    [Buffer.from(CLEAN, "latin1"), /CSV UTF-8/],
    [CLEAN + "a,b,c,d\n".repeat(1000), /at most 1000 cities/],
  ])("file %# is refused with its cause", (csv, cause) => expect(() => table(csv)).toThrow(cause));

  test("a row that unquoted commas have shifted is not read as it falls", () => {
    expect(
      table(`${CLEAN}Lyon,Acme,Europe/Paris,https://a.example,Depot,45.7,4.8,06:00,3`).rows[2].problem,
    ).toMatch(/more cells/);
  });
});

describe("fields", () => {
  test.each([
    [{ timezone: "Europe/Pariss" }, /Did you mean "Europe\/Paris"/],
    [{ timezone: "EST" }, /not a time zone/],
    [{ vans: "1.000" }, /whole number/],
    [{ historyDays: 0 }, /from 1 to/],
    [{ shifts: "06:00, 25:00" }, /"25:00" is not a time/],
    [{ shifts: "0.25" }, /not a time/],
    [{ warehouses: "12 Main Street" }, /needs a latitude and longitude/],
    [{ warehouses: "Depot 48,85" }, /needs a latitude and longitude/],
    [{ warehouses: "No position\nDepot, 48.85, 2.35" }, /"No position" needs/],
    [{ warehouses: "Depot, 2.35, 48.85" }, /latitude first: 48.85, 2.35/],
    [{ deploymentSpots: "A, 48.85, 2.35\nB, 48.85, -2.35" }, /"B" is \d+ km from "A"/],
    [{ mdsUrl: "https://mds.example.com/paris?api_key=abc" }, /hold a secret/],
    [{ city: "!!!" }, /no letter/],
  ])("%j is refused beside its field", (fields, cause) => {
    expect(read(fields).problems).toEqual({ [Object.keys(fields)[0]]: expect.stringMatching(cause) });
  });

  test("a pasted endpoint becomes the base URL", () => {
    expect(read({ mdsUrl: `${paris.mdsUrl}/trips?end_time=2027-03-05T10` }).request.mdsUrl).toBe(
      paris.mdsUrl,
    );
  });

  test("a request reads back from its own parameters", () => {
    const { request } = read({
      warehouses: "48.85, 2.35\nDock 3, Quai 7 (49.0, 2.5)",
      shifts: "22:00-06:00 and 6am",
      vans: "3",
    });
    expect(request.details).toMatchObject({
      warehouses: [{ name: "Warehouse 1" }, { name: "Dock 3, Quai 7", lat: 49 }],
      shifts: ["06:00", "22:00"],
    });
    expect(readCityRequest(paramsOf(request), policy).request).toEqual(request);
  });

  test.each([
    ["new y", "America/New_York"],
    ["india", "Asia/Kolkata"],
    ["São", "America/Sao_Paulo"],
    ["Sacramento", "America/Los_Angeles"],
    ["málaga", "Europe/Madrid"],
    ["pacific", "America/Los_Angeles"],
  ])("searching zones for %s offers %s first", (typed, zone) => expect(searchZones(typed)[0]).toBe(zone));
});

describe("keys", () => {
  test("Latin names lose their accents, case and punctuation", () => {
    expect(["Łódź", "St. John's", "Gießen", "İzmir", "Hồ Chí Minh"].map(slug)).toEqual([
      "lodz",
      "st-johns",
      "giessen",
      "izmir",
      "ho-chi-minh",
    ]);
  });

  test("names in other scripts get distinct keys that do not change", () => {
    const keys = [
      "東京",
      "大阪",
      "Москва",
      "Київ",
      "القاهرة",
      "मुंबई",
      "मंबई",
      "서울",
      "か",
      "が",
      "Tokyo 東",
      "Tokyo 西",
    ].map((city) => marketKey("Acme", city));
    expect(new Set(keys).size).toBe(keys.length);
    expect(keys[0]).toMatchInlineSnapshot(`"acme-130016b259"`);
    expect(slug("МОСКВА")).toBe(slug("Москва"));
  });

  test("any name gives an ASCII key that is its own slug", () => {
    const property = fc.property(
      fc.string({ unit: "grapheme" }),
      (name) => /^([a-z0-9]+(-[a-z0-9]+)*)?$/.test(slug(name)) && slug(slug(name)) === slug(name),
    );
    fc.assert(property, { seed: 1 });
  });
});
