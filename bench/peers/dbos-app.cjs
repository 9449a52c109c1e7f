const { DBOS } = require("@dbos-inc/dbos-sdk");
const { serveRuns } = require("./front.cjs");
const { mark } = require("./mark.cjs");

const { DATABASE_URL, PIPELINES, DISPATCH } = process.env;
const pipelines = JSON.parse(PIPELINES);
const pollingIntervalMs = 1;

const task = DBOS.registerWorkflow(async (id) => mark(id), { name: "task" });
const atOnce = (width, work) => Promise.all(Array.from({ length: width }, work));

// A stage is enqueued at once, and one poll watches all of it.
async function throughQueue(width, id) {
  const handles = await atOnce(width, () => DBOS.startWorkflow(task, { queueName: "tasks" })(id));
  await DBOS.waitAll(handles, { pollingIntervalMs });
}

const asSteps = (width, id) => atOnce(width, () => DBOS.runStep(() => mark(id), { name: "task" }));

const run = DBOS.registerWorkflow(
  async (name, id) => {
    for (const width of pipelines[name]) await (DISPATCH === "queue" ? throughQueue : asSteps)(width, id);
    if (name === "upstream") await run("downstream", id);
  },
  { name: "run" },
);

async function main() {
  DBOS.setConfig({ name: "bench", systemDatabaseUrl: DATABASE_URL, enableOTLP: false, logLevel: "error" });
  await DBOS.launch();
  if (DISPATCH === "queue") await DBOS.registerQueue("tasks", { minPollingIntervalMs: pollingIntervalMs });
  serveRuns({
    start: (name, id) => DBOS.startWorkflow(run)(name, id),
    resultOf: (handle) => handle.getResult(),
  });
}

void main();
