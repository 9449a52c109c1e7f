const { createServer } = require("node:http");
const http2 = require("node:http2");

// The SDK needs this, and Node 20 lacks it.
Promise.withResolvers ??= () => {
  const parts = {};
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
};

const { createEndpointHandler, service } = require("@restatedev/restate-sdk");
const { mark } = require("./mark.cjs");

const { PIPELINES, DISPATCH, ENDPOINT_PORT, PORT } = process.env;
const pipelines = JSON.parse(PIPELINES);

const start = (context, id) =>
  DISPATCH === "calls" ? context.serviceClient(bench).task(id) : context.run("task", () => mark(id));

const bench = service({
  name: "bench",
  handlers: {
    ready: async () => true,
    task: (_context, id) => mark(id),
    async run(context, { pipeline, id }) {
      for (const width of pipelines[pipeline]) {
        const tasks = Array.from({ length: width }, () => start(context, id));
        // All are under way by now. Awaiting them in turn spares the SDK a look at every one as each ends.
        for (const task of tasks) await task;
      }
      if (pipeline === "upstream") await context.serviceClient(bench).run({ pipeline: "downstream", id });
    },
  },
});

// HTTP/2 lets a run stay in its handler between tasks. Over HTTP/1 it would be replayed for each.
http2
  .createServer(createEndpointHandler({ services: [bench] }))
  .listen(Number(ENDPOINT_PORT), "127.0.0.1", () => {
    createServer((_request, response) => response.end()).listen(Number(PORT), "127.0.0.1");
  });
