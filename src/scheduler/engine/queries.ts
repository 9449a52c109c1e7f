export { loadRuns } from "../tables/runs/load.ts";
export { loadTasks } from "../tables/tasks/load.ts";
export { loadParentLinks } from "../tables/edges.ts";
