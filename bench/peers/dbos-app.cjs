// DBOS is a library, so this gives it the HTTP front that the others have.
const { createServer } = require("node:http");
const { DBOS } = require("@dbos-inc/dbos-sdk");
const { mark } = require("./mark.cjs");

const { DATABASE_URL, PIPELINES, DISPATCH, PORT } = process.env;
const pipelines = JSON.parse(PIPELINES);
const pollingIntervalMs = 5;

const task = DBOS.registerWorkflow(async () => mark(), { name: "task" });

async function throughQueue(width) {
  const handles = [];
  for (let index = 0; index < width; index++)
    handles.push(await DBOS.startWorkflow(task, { queueName: "tasks" })());
  for (const handle of handles) await handle.getResult({ pollingIntervalMs });
}

const asSteps = (width) =>
  Promise.all(Array.from({ length: width }, () => DBOS.runStep(mark, { name: "task" })));

const run = DBOS.registerWorkflow(
  async (name) => {
    for (const width of pipelines[name]) await (DISPATCH === "queue" ? throughQueue(width) : asSteps(width));
    if (name === "upstream") await run("downstream");
  },
  { name: "run" },
);

async function main() {
  DBOS.setConfig({
    name: "bench",
    systemDatabaseUrl: DATABASE_URL,
    runAdminServer: false,
    enableOTLP: false,
    logLevel: "error",
  });
  await DBOS.launch();
  if (DISPATCH === "queue") await DBOS.registerQueue("tasks", { minPollingIntervalMs: pollingIntervalMs });
  const open = [];
  async function answer({ url }, response) {
    if (url.startsWith("/runs/")) open.push(await DBOS.startWorkflow(run)(url.slice("/runs/".length)));
    if (url === "/settle") await Promise.all(open.splice(0).map((handle) => handle.getResult()));
    response.end();
  }
  createServer((request, response) => void answer(request, response)).listen(Number(PORT), "127.0.0.1");
}

void main();
