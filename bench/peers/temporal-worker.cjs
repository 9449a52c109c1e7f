const { WorkflowClient } = require("@temporalio/client");
const { DefaultLogger, NativeConnection, Runtime, Worker } = require("@temporalio/worker");
const { serveRuns } = require("./front.cjs");
const { mark } = require("./mark.cjs");

const { TEMPORAL_ADDRESS, BUNDLE, PIPELINES } = process.env;
const pipelines = JSON.parse(PIPELINES);
const taskQueue = "bench";

async function main() {
  Runtime.install({ logger: new DefaultLogger("ERROR") });
  const connection = await NativeConnection.connect({ address: TEMPORAL_ADDRESS });
  const worker = await Worker.create({
    connection,
    taskQueue,
    workflowBundle: { codePath: BUNDLE },
    activities: { mark },
    maxConcurrentActivityTaskExecutions: 512,
    maxConcurrentWorkflowTaskExecutions: 128,
    maxEagerActivityReservationsPerWorkflowTask: 256,
  });
  // An eager start hands the first workflow task back in the reply, which needs the worker's own connection.
  const client = new WorkflowClient({ connection });
  const running = worker.run();
  serveRuns({
    start(name, id) {
      const args = [id, pipelines[name], name === "upstream" ? pipelines.downstream : null];
      return client.start("run", { taskQueue, workflowId: id, args, requestEagerStart: true });
    },
    resultOf: (handle) => handle.result(),
  }).unref();
  await running;
}

void main();
