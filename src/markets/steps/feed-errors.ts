import { PermanentError } from "../../model/errors.ts";
import { FeedError } from "../mds/feed-error.ts";

/** Retrying a refused token or a wrong URL would only delay the alert. */
export async function failFastForPeople<Result>(work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof FeedError && error.needsPerson ? new PermanentError(error.message) : error;
  }
}
