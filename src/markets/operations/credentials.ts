import { type Actor, authorize } from "../../model/permissions.ts";
import { Refusal } from "../../model/errors.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import { writeSecret } from "../../platform/tables/secrets.ts";
import { recordAudit } from "../../scheduler/tables/audit.ts";
import type { Services } from "../../services.ts";
import { readFeedUrl, refuseFields } from "../city-request.ts";
import type { Problems } from "../details.ts";
import { credentialsName, type Feed, marketsSharingCredentials, tryFeed } from "../feed-access.ts";
import { slug } from "../key.ts";
import { credentialsFrom } from "../mds/credentials.ts";
import { listOperators } from "./read.ts";

export interface CredentialsRequest {
  operator: string;
  /** A feed to try them on. Needed for an operator that has no city yet, or has cities at several addresses. */
  mdsUrl?: string;
  mdsToken?: string;
  mdsCredentials?: unknown;
  /** Called once the feed has answered, which takes a while. It throws to store nothing. */
  beforeSave?: () => Promise<void>;
}

export interface StoredCredentials {
  operator: string;
  origin: string;
  /** The cities that use them from their next request on. */
  cities: string[];
}

/** Stores or rotates an operator's credentials, once for all its cities, after they have been seen to work. */
export async function setCredentials(
  services: Services,
  actor: Actor,
  request: CredentialsRequest,
): Promise<StoredCredentials> {
  const { db, project, clock, secretBox } = services;
  authorize(project.settings, actor, { kind: "partitions" });
  const credentials = credentialsFrom(request) ?? "Give a token, or other credentials.";
  if (typeof credentials === "string") throw refuseFields({ credentials });
  const feed = await feedToTry(services, actor, request);
  await tryFeed(services, feed, credentials);
  await request.beforeSave?.();

  const { origin } = new URL(feed.mdsUrl);
  await db.transaction(async (tx) => {
    await writeSecret(tx, secretBox, credentialsName(feed), JSON.stringify(credentials));
    const subject = `operator:${slug(feed.operator)}`;
    const detail = { origin, kind: credentials.kind };
    await recordAudit(tx, [{ at: clock.now(), actor, action: "set-credentials", subject, detail }]);
  });
  const markets = await marketsSharingCredentials(db, feed);
  return {
    operator: markets[0]?.operator ?? feed.operator,
    origin,
    cities: markets.map(({ name }) => name).sort(),
  };
}

async function feedToTry(
  services: Services,
  actor: Actor,
  { operator, mdsUrl }: CredentialsRequest,
): Promise<Feed> {
  if (mdsUrl !== undefined) {
    const problems: Problems = slug(operator) ? {} : { operator: "The operator is needed." };
    const feed = { operator, mdsUrl: readFeedUrl(mdsUrl, services.project.settings.mds, problems) };
    if (Object.keys(problems).length > 0) throw refuseFields(problems);
    return feed;
  }
  const operators = await listOperators(services, actor);
  const known = operators.find(({ key }) => key === slug(operator));
  if (!known?.cities[0]) {
    const names = operators.map(({ name }) => name);
    const suggestion = didYouMean(operator, names);
    throw new Refusal(
      "not_found",
      `"${operator}" has no city yet.${suggestion || " Give the MDS URL of one, to try the credentials on."}`,
    );
  }
  const origins = new Set(known.cities.map((city) => new URL(city.mdsUrl).origin));
  if (origins.size > 1)
    throw new Refusal(
      "invalid",
      `${known.name} has cities at ${[...origins].join(" and ")}. Give the MDS URL of one that these credentials are for.`,
    );
  const anyCity = { operator: known.name, mdsUrl: known.cities[0].mdsUrl };
  return (await marketsSharingCredentials(services.db, anyCity))[0] ?? anyCity;
}
