const { createServer } = require("node:http");
const { DefaultLogger, NativeConnection, Runtime, Worker } = require("@temporalio/worker");
const { mark } = require("./mark.cjs");

async function main() {
  Runtime.install({ logger: new DefaultLogger("ERROR") });
  const worker = await Worker.create({
    connection: await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS }),
    taskQueue: "bench",
    workflowBundle: { codePath: process.env.BUNDLE },
    activities: { mark },
  });
  const readiness = createServer((_request, response) => response.end());
  readiness.listen(Number(process.env.PORT), "127.0.0.1").unref();
  await worker.run();
}

void main();
