import { files } from "../http/project.ts";
import { startMarkets } from "../markets/setup.ts";
import { writeFiles } from "../support/signalbox.ts";
import { startSlack } from "../support/slack.ts";

const settings = `${files["signalbox.yml"]}viewers: [U0VIEWER]\nmds: { allowHosts: [127.0.0.1], requestsPerSecond: 5000 }\n`;

/** One market, one open approval, and one failed run of `ingest` (owned by U0OWNER) with its incident. Slack arrives over signed HTTP. */
export async function startGuarded() {
  let clock = { now: () => new Date(0) };
  const users = [{ id: "U0VIEWER", name: "listed-guest", guest: true }];
  const slack = await startSlack({ mode: "http", users, clock: { now: () => clock.now() } });
  const markets = await startMarkets({
    now: "2027-02-01T01:59:00Z",
    env: slack.env,
    files: { ...files, "signalbox.yml": settings },
  });
  const { box } = markets;
  clock = box.clock;
  slack.deliverTo(`${box.url}/slack/events`);
  await box.trigger("onboard-city", { params: markets.params("Lisbon") });
  await box.trigger("gate");
  await box.settle();
  await writeFiles(box.dir, { broken: "" });
  await box.moveTo("2027-02-01T02:00:00Z");
  await box.settle();
  const [failed] = await box.runs("ingest");
  return {
    ...markets,
    slack,
    failed,
    approval: (await markets.api("GET", "/v1/approvals")).approvals[0].id,
    /** Everything that a refused request must leave alone. */
    async state() {
      await box.settle();
      const tables = [
        "runs",
        "pauses",
        "partitions",
        "markets",
        "incidents",
        "api_tokens",
        "events",
        "secrets",
        "approvals",
      ];
      return markets.query(
        `${tables.map((name) => `select ${name}::text from ${name}`).join(" union all ")} order by 1`,
      );
    },
    audited: async (actor: string) =>
      (await markets.query("select from audit where actor = $1", [actor])).length,
    async stop() {
      await markets.stop();
      await slack.close();
    },
  };
}
