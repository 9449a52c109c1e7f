import { Refusal } from "../../model/errors.ts";
import { readSecret, writeSecret } from "../../platform/tables/secrets.ts";
import type { Services } from "../../services.ts";
import { checkFeed, type Feed, type FeedAccess, IMPATIENT, Misplaced } from "../feed-access.ts";
import type { Credentials } from "../mds/credentials.ts";
import type { FeedDialects } from "../mds/detect.ts";
import { FeedError } from "../mds/feed-error.ts";

/** Long enough for a slow feed; an operator that has asked for a long pause must not leave a person waiting. */
const CHECK_WITHIN_MS = 60_000;

function feedAccessOf({ db, project, clock, secretBox }: Services): FeedAccess {
  return {
    sql: db,
    settings: project.settings,
    now: () => clock.now(),
    secrets: {
      get: (name) => readSecret(db, secretBox, name),
      set: (name, value) => writeSecret(db, secretBox, name, value),
    },
  };
}

/** Tries a feed for someone who is waiting. A refusal blames `credentials`, the sign-in's URL, `mdsUrl`, or one that the trips contradict. */
export async function tryFeed(
  services: Services,
  feed: Feed,
  credentials: Credentials | undefined,
): Promise<FeedDialects> {
  const signal = AbortSignal.timeout(CHECK_WITHIN_MS);
  try {
    return await checkFeed({ ...feedAccessOf(services), signal }, feed, credentials, IMPATIENT);
  } catch (thrown) {
    const error = signal.aborted
      ? new FeedError("busy", "The feed is too busy to be checked now. Try again in a few minutes.")
      : thrown;
    if (error instanceof Misplaced) throw new Refusal("invalid", error.message, error.problems);
    if (!(error instanceof FeedError)) throw error;
    // Stored credentials have no fields of their own in a form.
    const signIn = error.signInField && (credentials ? error.signInField : "credentials");
    const field = signIn ?? (error.fault === "credentials" ? "credentials" : "mdsUrl");
    throw new Refusal("invalid", error.message, { [field]: error.message });
  }
}
