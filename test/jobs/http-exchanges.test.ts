import { once } from "node:events";
import { type AddressInfo, createServer, Socket } from "node:net";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { awsConnectionTo } from "../support/platforms/lambda.ts";
import { WebServiceStandIn } from "../support/platforms/web-service.ts";
import { startTestSignalbox, type TestSignalbox } from "../support/signalbox.ts";
import { begin, projectOf, runTask } from "./project.ts";

let box: TestSignalbox;
let handshakes = 0;
let hangUp: (socket: Socket) => void;
const service = new WebServiceStandIn();
const balancer = createServer((socket) =>
  socket.once("data", () => {
    handshakes++;
    hangUp(socket);
  }),
);

beforeAll(async () => {
  await Promise.all([service.up(), once(balancer.listen(0, "127.0.0.1"), "listening")]);
  const secure = `https://127.0.0.1:${(balancer.address() as AddressInfo).port}`;
  const jobs = {
    http: { http: { url: secure, method: "POST" } },
    lambda: { lambda: { connection: "aws", function: "report" } },
    post: { http: { url: `${service.url}/items`, method: "POST" } },
    polled: { http: { url: `${service.url}/exports`, method: "POST", poll: true } },
  };
  box = await startTestSignalbox({
    files: projectOf(jobs, { connections: { aws: awsConnectionTo(secure) } }),
  });
});
afterAll(async () => {
  await box.stop();
  await service.down();
  balancer.close();
});

test.each([
  ["http", "resetAndDestroy"],
  ["http", "end"],
  ["lambda", "resetAndDestroy"],
  ["lambda", "end"],
] as const)("%s: a TLS handshake that meets %s sent nothing, so it is tried again", async (pipeline, how) => {
  handshakes = 0;
  hangUp = (socket) => socket[how]();
  const run = await begin(box, pipeline);
  const task = await run.until(async () => handshakes > 1 || (await run.task()).error, 500);
  expect(task).toMatchObject({ state: "running", attempts: 1 });
  await run.cancel();
  await run.ended();
});

test("a request's connection sends keep-alive probes, or a gateway would drop a long one", async () => {
  const probes = vi.spyOn(Socket.prototype, "setKeepAlive");
  onTestFinished(() => probes.mockRestore());
  const ports: unknown[] = [];
  service.other = () => {
    const probed = probes.mock.calls.map(
      ([on, delay = 0], index) => on && delay <= 60_000 && probes.mock.contexts[index],
    );
    ports.push(...probed.map((socket) => (socket as Socket | undefined)?.remotePort));
    return { body: {} };
  };
  await runTask(box, "post");
  expect(ports).toContain(Number(new URL(service.url).port));
});

function redirectingTo(result: object, started = 202) {
  service.other = ({ path }) => {
    if (path === "/exports") return { status: started, headers: { location: "/queue/1" } };
    return path === "/queue/1" ? { status: 303, headers: { location: "/exports/1" } } : result;
  };
  return begin(box, "polled");
}

test.each([
  [{ rows: 3 }, 202],
  [{ rows: 3, status: "published" }, 202],
  [{ rows: 3 }, 303],
])(
  "a poll that ends in a 303 has the result %j as its output, after a start with %i",
  async (body, started) => {
    expect((await (await redirectingTo({ body }, started)).ended()).output).toEqual(body);
  },
);

test("a 303 to a failure is a failure", async () => {
  const run = await redirectingTo({ body: { status: "failed", error: "No rows" } });
  expect((await run.ended()).error).toBe("No rows");
});

test.each([
  [{ body: { status: "IN_PROGRESS" } }, "status is IN_PROGRESS"],
  [{ body: "<h1>Sign in</h1>", headers: { "content-type": "text/html" } }, 'has no "status"'],
])("a 303 to %j is not a result", async (result, said) => {
  const run = await redirectingTo(result);
  expect((await run.until(async () => (await run.task()).waitingFor?.includes(said))).state).toBe("running");
  await run.cancel();
  await run.ended();
});
