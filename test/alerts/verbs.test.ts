import { expect, test } from "vitest";
import { apiClient } from "../../src/interfaces/cli/client.ts";
import type { VerbCall } from "../../src/interfaces/cli/verb.ts";
import { alertVerbs } from "../../src/interfaces/cli/verbs/alerts.ts";
import { startHub } from "./hub.ts";

test("the command line subscribes, mutes and handles an incident through the API", async () => {
  const hub = await startHub([{ name: "ingest", team: "platform" }]);
  const api = apiClient(hub.box.url, hub.box.token);
  async function typed(line: string, options: VerbCall["options"] = {}) {
    const [name, ...words] = line.split(" ");
    return (await alertVerbs.find((verb) => verb.name === name)!.run({ api, words, options })).text;
  }

  expect(await typed("incidents")).toBe("No open incidents.");
  expect(await typed("subscribe team:platform failure digest", { to: "U0ANA", timezone: "berlin" })).toMatch(
    /U0ANA +team:platform +failure digest +1/,
  );
  await typed("unsubscribe team:platform digest", { to: "U0ANA" });
  expect(await typed("mute ingest 2 hours")).toBe(
    "ingest is muted for everyone until 2027-02-01T02:30:00.000Z.",
  );
  expect(await typed("subscriptions")).toMatch(/team:platform +failure +1\ningest is muted/);

  hub.errors.set("ingest", "boom");
  const run = await hub.run("ingest");
  expect(hub.alerts()).toEqual([]);
  await typed("unmute ingest");
  await hub.slack.message("U0ANA", /ingest\* failed/);

  expect(await typed("acknowledge 1")).toBe("Incident 1 is acknowledged.");
  expect(await typed("incidents team:platform")).toMatch(/1 +acknowledged +failure +ingest +load/);
  expect(await api.get("/v1/incidents/1")).toMatchObject({
    run: { id: String(run.id) },
    failedRunIds: [String(run.id)],
  });
  expect(await typed("annotate 1", { cause: "code", close: true })).toMatch(/resolved.*code/);
  await expect(typed("acknowledge 99")).rejects.toMatchObject({ code: "not_found" });
  await expect(typed("annotate 1", { cause: "gremlins" })).rejects.toMatchObject({ code: "invalid" });
  await expect(typed("subscribe ingest", { to: "#ops" })).rejects.toThrow(
    "not the id of a Slack user or channel",
  );
});
