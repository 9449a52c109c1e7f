export { claimChanges } from "../tables/changes.ts";
