import { createHash } from "node:crypto";
import { afterAll, expect, test } from "vitest";
import { DAY } from "../../src/model/clock.ts";
import { LIMITS } from "../../src/model/limits.ts";
import { apiOf } from "../support/api.ts";
import { runCli } from "../support/cli.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { begin, projectOf } from "./project.ts";

const LINES = 400_000;
const jobs = {
  long: {
    script: `seq -f 'row %.0f é' 1 ${LINES / 2}; echo "Token $TOKEN (a.b)"; seq -f 'row %.0f é' ${LINES / 2 + 2} ${LINES}`,
    env: { TOKEN: { env: "WAREHOUSE_TOKEN" } },
  },
  wide: { script: "head -c 3000000 /dev/zero | tr '\\0' x; echo needle; printf last" },
  stepwise: {
    script: `printf 'try %s,' $SIGNALBOX_ATTEMPT; until [ -e go ]; do sleep 0.05; done; echo ' done'; [ $SIGNALBOX_ATTEMPT = 3 ]`,
    retries: 2,
    retryDelay: "0s",
  },
};
const box = await startTestSignalbox({
  files: projectOf(jobs),
  env: { WAREHOUSE_TOKEN: "warehouse-secret" },
});
afterAll(() => box.stop());
const api = apiOf(box);
const cli = (line: string) => runCli({ SIGNALBOX_URL: box.url, SIGNALBOX_API_TOKEN: box.token! }, line);
const digest = (text: string) => createHash("md5").update(text).digest("hex");

const { id } = await begin(box, "long");
const rows = Array.from({ length: LINES }, (_, index) => `row ${index + 1} é\n`);
const whole = rows.with(LINES / 2, "Token [redacted] (a.b)\n").join("");
const download = async () =>
  (
    await fetch(`${box.url}/v1/runs/${id}/logs/file`, { headers: { authorization: `Bearer ${box.token}` } })
  ).text();

test("a long log is kept whole, masked and compressed", async () => {
  await box.finished(id);
  expect(digest(await download())).toBe(digest(whole));
  const { out } = await cli(`logs ${id}`);
  expect(digest(out.slice(out.indexOf("\n") + 1))).toBe(digest(whole.trimEnd()));
  const [stored] = await box.services.db.query("select sum(octet_length(packed)) as bytes from logs");
  expect(stored.bytes).toBeLessThan(Buffer.byteLength(whole) / 4);
});

test("without an offset the API gives its start and end", async () => {
  const { body } = await api("GET", `/v1/runs/${id}/logs`);
  expect(body).toMatchObject({ bytes: Buffer.byteLength(whole), lineCount: LINES, running: false });
  const [head, left, tail] = body.text.split(/\n… ([\d,]+) bytes left out …\n/);
  expect([whole.startsWith(head), whole.endsWith(tail)]).toEqual([true, true]);
  expect(Buffer.byteLength(head + tail) + Number(left.replaceAll(",", ""))).toBe(body.bytes);
  expect(Buffer.byteLength(body.text)).toBeLessThanOrEqual(LIMITS.logExcerptBytes);
});

test.each([1, 2, 20_000, 333_333, LINES - 1])("lines are read from number %i", async (from) => {
  const { body } = await api("GET", `/v1/runs/${id}/logs/lines?from=${from}&limit=2`);
  expect(body.lines).toEqual([from, from + 1].map((number) => ({ number, text: `row ${number} é` })));
  expect(body.next).toBe(from + 2);
});

test("a search takes plain text in any case, and goes on past one page", async () => {
  expect((await cli(`logs ${id} --grep (A.B)`)).out).toMatch(/\n200001: Token \[redacted\] \(a\.b\)$/);
  expect((await cli(`logs ${id} --grep row.1`)).out).toContain("(no line has that text)");
  const found = (await cli(`logs ${id} --grep 77`)).out.split("\n").slice(1);
  expect(found).toEqual(
    rows.flatMap((row, index) => (row.includes("77") ? `${index + 1}: ${row.trim()}` : [])),
  );
});

test("a line of megabytes is one line, clipped around what was sought", async () => {
  const wide = await begin(box, "wide");
  await box.finished(wide.id);
  const lines = async (query: string) =>
    (await api("GET", `/v1/runs/${wide.id}/logs/lines?${query}`)).body.lines;
  expect((await lines("")).map(({ number, text }) => [number, text.length])).toEqual([
    [1, 10_000],
    [2, 4],
  ]);
  expect(await lines("grep=needle")).toEqual([{ number: 1, text: `…${"x".repeat(100)}needle` }]);
});

test("following prints each attempt once, until the task has ended", async () => {
  const run = await begin(box, "stepwise");
  await expect.poll(() => run.log().catch(() => "")).toBe("try 1,");
  let printed = "";
  const env = { SIGNALBOX_URL: box.url, SIGNALBOX_API_TOKEN: box.token! };
  const following = runCli(env, `logs ${run.id} --follow`, (piece) => (printed += piece));
  await expect.poll(() => printed).toContain("try 1");
  await box.edit({ go: "" });
  const { out } = await following;
  expect(out.match(/^try.*/gm)).toEqual(["try 1, done", "try 2, done", "try 3, done"]);
});

test("after 30 days only its start and end are kept", async () => {
  const excerpt = (await api("GET", `/v1/runs/${id}/logs`)).body.text;
  await box.advance(29 * DAY);
  expect((await download()).length).toBe(whole.length);
  await box.advance(2 * DAY);
  await expect.poll(async () => digest(await download())).toBe(digest(excerpt));
});
