import { expect, test } from "vitest";
import { findings } from "../../bench/deploys/check.ts";

const deploys = [
  { project: "ingest", edition: 1, release: 11, began: 0, ended: 1 },
  { project: "billing", edition: 2, release: 12, began: 0, ended: 1 },
  { project: "ingest", edition: 3, release: 13, began: 2, ended: 3 },
  { project: "ingest", edition: 4, broken: "setup", error: "The setup failed", began: 4, ended: 5 },
];
const LEDGER = `ingest-load 7 first k 3 3 3 3 3
ingest-load 7 second k 3 3 3 3 3
billing-follow 8 first k 2 2 2 2 2
billing-follow 8 second k 2 2 2 2 2
`;
const kinds = (ledger: string, more = []) =>
  findings({
    deploys: [...deploys, ...more],
    triggers: [{ project: "ingest", key: "k", at: 6 }],
    slots: [],
    ledger,
  }).map((finding) => finding.split(":")[0]);

test("the check of many deploys passes a sound record, and finds each forgery of it", () => {
  expect(kinds(LEDGER)).toEqual([]);
  expect(kinds(LEDGER.replace(/billing-follow 8 second.*\n/, ""))).toEqual(["lost"]);
  expect(kinds(`${LEDGER}ingest-load 7 first k 3 3 3 3 3\n`)).toEqual(["doubled"]);
  expect(kinds(LEDGER.replace("second k 3 3 3 3", "second k 3 3 3 1"))).toEqual(["mixed"]);
  expect(kinds(LEDGER.replaceAll(" 3", " 1"))).toEqual(["outdated"]);
  expect(kinds(LEDGER.replaceAll(" 3", " 4"))).toEqual(["never deployed"]);
  expect(kinds(`${LEDGER}ingest-load 9 first other 3 3 3 3 3\n`)).toEqual(["never asked for"]);
  const late = { project: "ml", edition: 5, began: 7, ended: 8 };
  expect(kinds(LEDGER, [{ ...late, error: "Refused" }])).toEqual(["wrong verdict"]);
  expect(kinds(LEDGER, [{ ...late, broken: "cycle", release: 14 }])).toEqual(["wrong verdict"]);
});
