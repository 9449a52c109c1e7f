import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:https";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { kubeconfigText, startKubernetes } from "../../scripts/platforms/kubernetes.ts";
import { freePort } from "../../scripts/servers.ts";
import { RIGHTS } from "../../src/execution/jobs/kubernetes/client.ts";
import { kubernetesJob } from "../../src/execution/jobs/kubernetes/kubernetes.ts";
import { checkConnections } from "../../src/interfaces/doctor/project.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { openLog } from "../../src/operations/runs/logs.ts";
import { useNetworkSettings } from "../../src/platform/network/outbound.ts";
import { adminOf, startKubelet } from "../support/platforms/kubelet.ts";
import { privateCa } from "../support/private-ca.ts";
import { startSquid } from "../support/proxy.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { begin, HOSTILE, projectOf } from "./project.ts";

// The control plane is real, and Signalbox has only the rights in deploy/kubernetes. The kubelet is a stand-in.

const ROOT = join(import.meta.dirname, "../..");
const NAMESPACE = "signalbox-jobs";
const BASE = `/api/v1/namespaces/${NAMESPACE}`;
const JOBS = `/apis/batch/v1/namespaces/${NAMESPACE}/jobs`;
const SECRET = "s3cret-of-the-warehouse";
const SLOWLY = { timeout: 90_000, interval: 200 };

const ca = privateCa(["cluster.test"]);
const KUBECONFIG = join(dirname(ca.file), "kubeconfig");
let cluster, api, kubelet, box, token, applied;

const job = (settings) => ({ kubernetes: { connection: "cluster", image: "shell", ...settings } });
const shell = (script, more = {}) => job({ command: ["bash", "-c", script], ...more });
const untilFile = (name) => `until [ -e ${name} ]; do sleep 0.1; done`;
const touch = (name) => writeFileSync(join(kubelet.dir, name), "");
const kubeconfig = (where = {}, user = { token }) =>
  kubeconfigText({ server: cluster.url, "certificate-authority": ca.file, ...where }, user);
const connection = (more = {}) => ({
  type: "kubernetes",
  namespace: NAMESPACE,
  kubeconfig: kubeconfig(),
  ...more,
});

const JOB_LIST = {
  works: {
    ...shell(
      `echo "first $TOKEN"; ${untilFile("go")}; echo last; printf %s "$1" > one; printf %s "$TEXT" > two
      echo "{\\"date\\": \\"$SIGNALBOX_DATE\\", \\"length\\": \${#2}}" > "$SIGNALBOX_OUTPUT"`,
      { args: ["-", "{{ params.text }} $(TOKEN) $$", "--key={{ params.secret }}"] },
    ),
    env: { TOKEN: { env: "WAREHOUSE_TOKEN" }, TEXT: "{{ params.text }}" },
  },
  exits: {
    ...shell("echo loading; echo 'ERROR: no such table'; echo bye; exit 3"),
    retries: 1,
    retryDelay: "0s",
  },
  memory: job({ image: "greedy", resources: { limits: { memory: "64Mi" } } }),
  image: job({ image: "missing" }),
  command: job({ image: "empty" }),
  disk: job({ image: "hoarder" }),
  unschedulable: job({ resources: { requests: { cpu: 64 } } }),
  quota: job({ spec: { template: { spec: { priorityClassName: "rationed" } } } }),
  privileged: job({ spec: { template: { spec: { hostPID: true } } } }),
  misspelt: job({ spec: { template: { spec: { nodeSelecter: { pool: "big" } } } } }),
  deadline: shell("exec sleep 600", { spec: { activeDeadlineSeconds: 1 } }),
  wordy: shell(`printf '"%05000d"' 1 > "$SIGNALBOX_OUTPUT"`),
  polite: shell(`trap 'exit 0' TERM; echo up; ${untilFile("never")}`),
  patient: shell(`echo up; ${untilFile("mended")}`),
  quick: shell("true"),
  flood: shell("seq -f %0100.0f 100000; echo 'ERROR: too much'; exit 1"),
  plain: shell("echo up; exec sleep 600"),
  slow: shell(`trap 'echo tidying; ${untilFile("tidy")}; exit 1' TERM; echo up; ${untilFile("never")}`),
  late: { ...shell("echo up; exec sleep 600"), timeout: "10h" },
};

beforeAll(async () => {
  cluster = await startKubernetes(ca);
  api = adminOf(cluster, ca.file);
  kubelet = await startKubelet(api, ca.server, NAMESPACE);
  applied = await cluster.kubectl("apply", "--validate=strict", "-f", join(ROOT, "deploy/kubernetes"));
  token = (await cluster.kubectl("create", "token", "signalbox-worker", "-n", "signalbox")).stdout;
  await api("POST", "/apis/scheduling.k8s.io/v1/priorityclasses", {
    metadata: { name: "rationed" },
    value: 0,
  });
  const scope = { scopeName: "PriorityClass", operator: "In", values: ["rationed"] };
  const spec = { hard: { pods: "0" }, scopeSelector: { matchExpressions: [scope] } };
  await api("POST", `${BASE}/resourcequotas`, { metadata: { name: "ration" }, spec });
  await vi.waitUntil(async () => (await api("GET", `${BASE}/resourcequotas/ration`)).status.used, SLOWLY);
  writeFileSync(KUBECONFIG, kubeconfig({ "certificate-authority": "ca.pem" }));
  box = await startTestSignalbox({
    files: projectOf(JOB_LIST, { connections: { cluster: connection({ kubeconfig: KUBECONFIG }) } }),
    env: { WAREHOUSE_TOKEN: SECRET },
  });
}, 1_200_000);
afterAll(async () => {
  await box?.stop();
  await kubelet?.stop();
  await cluster?.stop();
  ca.remove();
});

async function objectsOf(pipeline) {
  const lists = [JOBS, `${BASE}/pods`, `${BASE}/secrets`].map(
    async (path) => (await api("GET", `${path}?labelSelector=signalbox/pipeline=${pipeline}`)).items,
  );
  const [jobs, pods, secrets] = await Promise.all(lists);
  return { jobs, pods, secrets };
}
const NOTHING = { jobs: [], pods: [], secrets: [] };
const expectCleanedUp = (pipeline) => expect.poll(() => objectsOf(pipeline), SLOWLY).toEqual(NOTHING);

/** Moves the clock in small steps, so that no patience runs out while the cluster is merely slow. */
async function follow(pipeline, params = {}) {
  const run = await begin(box, pipeline, params);
  const until = async (done) => {
    await expect
      .poll(async () => !!(await done(await run.task())) || (await box.advance(3000), false), SLOWLY)
      .toBe(true);
    return run.task();
  };
  return {
    ...run,
    until,
    logs: (line) => until(async () => (await run.log()).includes(line)),
    ended: () => until(({ state }) => ["succeeded", "failed", "cancelled"].includes(state)),
  };
}

test("the shipped manifests are valid, their pods are admitted, and the worker has just the rights that it needs", async () => {
  expect(applied.stderr).toBe("");
  await expect
    .poll(async () => (await api("GET", "/api/v1/namespaces/signalbox/pods")).items, SLOWLY)
    .toHaveLength(4);
  const rightsOf = async (account, namespace) => {
    const as = `--as=system:serviceaccount:signalbox:${account}`;
    const { stdout } = await cluster.kubectl("auth", "can-i", "--list", "--no-headers", "-n", namespace, as);
    return stdout.split("\n").flatMap((line) =>
      /\[([^[]*)\]$/
        .exec(line)[1]
        .split(" ")
        .map((verb) => `${verb} ${line.trim().split(" ")[0]}`),
    );
  };
  const anyone = await rightsOf("default", NAMESPACE);
  const needed = RIGHTS.map(
    ({ verb, group, resource, subresource }) =>
      `${verb} ${resource}${group ? `.${group}` : ""}${subresource ? `/${subresource}` : ""}`,
  );
  expect(new Set(await rightsOf("signalbox-worker", NAMESPACE))).toEqual(new Set([...anyone, ...needed]));
  expect(new Set(await rightsOf("signalbox-worker", "signalbox"))).toEqual(new Set(anyone));
});

test("a Job streams its log with no worker held, keeps its secrets out of its spec, has an output and is cleaned up", async () => {
  const run = await follow("works", { text: HOSTILE, secret: "a-typed-secret" });
  await run.logs("first [redacted]\n");
  await run.until(({ state, worker }) => state === "running" && !worker);
  const { jobs, pods, secrets } = await objectsOf("works");
  expect([jobs.length, pods.length, secrets.length]).toEqual([1, 1, 1]);
  expect(JSON.stringify([jobs, pods])).not.toMatch(/s3cret|a-typed-secret/);
  touch("go");
  expect(await run.ended()).toMatchObject({ state: "succeeded", output: { date: "2027-02-01", length: 20 } });
  expect(await run.log()).toBe("first [redacted]\nlast\n");
  expect(readFileSync(join(kubelet.dir, "one"), "utf8")).toBe(`${HOSTILE} $(TOKEN) $$`);
  expect(readFileSync(join(kubelet.dir, "two"), "utf8")).toBe(HOSTILE);
  await expectCleanedUp("works");
});

test("a failure gives its cause line and exit code, and a retry is a Job of its own", async () => {
  const task = await (await follow("exits")).ended();
  expect(task).toMatchObject({ state: "failed", attempts: 2 });
  expect(task.error).toMatch(/^ERROR: no such table \(exit code 3\)\n/);
  expect(kubelet.started().filter((name) => name.startsWith("exits-"))).toHaveLength(2);
  await expectCleanedUp("exits");
});

test.each([
  ["memory", /^The container ran out of memory at its limit of 64Mi/],
  ["command", /^The container could not start: exec: "load"/],
  ["disk", /^The pod was evicted: The node was low on resource: ephemeral-storage/],
  ["misspelt", /^Kubernetes refused: .*unknown field "spec.template.spec.nodeSelecter"/],
  ["deadline", /^The Job ran past its activeDeadlineSeconds of 1/],
  ["wordy", /^A container's output must be under 4096 bytes/],
])("%s: the failure names its cause", async (pipeline, cause) => {
  expect(await (await follow(pipeline)).ended()).toMatchObject({
    state: "failed",
    error: expect.stringMatching(cause),
  });
  await expectCleanedUp(pipeline);
});

test.each([
  ["image", "The image missing cannot be pulled: manifest unknown"],
  ["unschedulable", "The pod is unschedulable: 0/1 nodes are available: 1 Insufficient cpu."],
  ["quota", "The namespace is over its quota: ration, requested: pods=1"],
  ["privileged", 'The pod cannot be created: violates PodSecurity "baseline:latest"'],
])(
  "%s: the task says what keeps its pod from starting, and then fails with that",
  async (pipeline, cause) => {
    const run = await follow(pipeline);
    await run.until(({ waitingFor }) => waitingFor?.includes(cause));
    await box.advance(30 * 60_000);
    expect(await run.ended()).toMatchObject({ state: "failed", error: expect.stringContaining(cause) });
    expect(await objectsOf(pipeline)).toEqual(NOTHING);
  },
);

const STOPS = {
  evicted: (name) =>
    api("POST", `${BASE}/pods/${name}/eviction`, {
      apiVersion: "policy/v1",
      kind: "Eviction",
      metadata: { name },
    }),
  deleted: (name) => api("DELETE", `${BASE}/pods/${name}`),
  "deleted with its Job": (name) =>
    api("DELETE", `${JOBS}/${name.slice(0, -6)}?propagationPolicy=Foreground`),
};

// The polite one exits with 0 on SIGTERM, which its Job takes for a success.
test.each([
  ["plain", "evicted", /^The pod was evicted/],
  ["plain", "deleted", /^The pod failed or was stopped/],
  ["polite", "evicted", /^Outcome unknown/],
  ["polite", "deleted with its Job", /^The Job was deleted/],
])("a %s pod that is %s, and gone by the next check, has failed", async (pipeline, how, cause) => {
  const run = await follow(pipeline);
  await run.logs("up");
  await run.suspended();
  await STOPS[how]((await objectsOf(pipeline)).pods[0].metadata.name);
  await expect.poll(async () => (await objectsOf(pipeline)).pods, SLOWLY).toEqual([]);
  expect(await run.ended()).toMatchObject({ state: "failed", error: expect.stringMatching(cause) });
  await expectCleanedUp(pipeline);
});

test("a cancel waits until the pod is gone", async () => {
  const run = await follow("slow");
  await run.logs("up");
  await run.cancel();
  await run.logs("tidying");
  expect(await run.until(({ waitingFor }) => waitingFor?.endsWith("to stop"))).toMatchObject({
    state: "running",
  });
  touch("tidy");
  expect(await run.ended()).toMatchObject({ state: "cancelled" });
  expect(await objectsOf("slow")).toEqual(NOTHING);
  expect(await run.log()).toBe("up\ntidying\n");
});

test("a timeout deletes the Job", async () => {
  const run = await follow("late");
  await run.logs("up");
  await box.advance(10 * 3_600_000);
  expect(await run.ended()).toMatchObject({ state: "failed", error: expect.stringMatching(/timed out/i) });
  expect(await objectsOf("late")).toEqual(NOTHING);
});

test("doctor reports the version, missing rights, a wrong token and a missing namespace", async () => {
  expect(JSON.stringify(await checkConnections(box.env, box.services.project))).toMatch(
    /Kubernetes v1\.34.*, and it may run Jobs in signalbox-jobs/,
  );
  const probe = (more) => kubernetesJob.probe!(connection(more));
  await expect(probe({ namespace: "signalbox" })).rejects.toThrow(/it may not create jobs, .*get pods\/log/);
  await expect(probe({ kubeconfig: kubeconfig({}, { token: "wrong" }) })).rejects.toThrow(
    "does not accept the credentials",
  );
  const admin = kubeconfig({}, { token: cluster.token });
  await expect(probe({ kubeconfig: admin, namespace: "absent" })).rejects.toThrow('"absent" not found');
});

test("an outage, or a refused token, part way is waited out", async () => {
  const run = await follow("patient");
  await run.logs("up");
  writeFileSync(KUBECONFIG, kubeconfig({}, { token: "expired" }));
  await run.until(({ waitingFor }) => waitingFor?.includes("does not accept the credentials"));
  writeFileSync(KUBECONFIG, kubeconfig({ server: `https://127.0.0.1:${await freePort()}` }));
  await run.until(({ waitingFor }) => waitingFor?.includes("did not answer"));
  touch("mended");
  writeFileSync(KUBECONFIG, kubeconfig());
  expect(await run.ended()).toMatchObject({ state: "succeeded", attempts: 1 });
});

test("a Job over the quota of Jobs starts once there is room", async () => {
  const quota = `${BASE}/resourcequotas/no-jobs`;
  await api("POST", dirname(quota), {
    metadata: { name: "no-jobs" },
    spec: { hard: { "count/jobs.batch": "0" } },
  });
  await expect.poll(() => api("GET", quota), SLOWLY).toHaveProperty("status.used");
  const run = await follow("quick");
  await run.until(({ waitingFor }) => waitingFor?.includes("over its quota: no-jobs"));
  await api("DELETE", quota);
  expect(await run.ended()).toMatchObject({ state: "succeeded", attempts: 1 });
});

test("a log of 10 MB is copied line for line, and its cause is found", async () => {
  const run = await follow("flood");
  expect((await run.ended()).error).toMatch(/^ERROR: too much \(exit code 1\)/);
  const { log } = await openLog(box.services, SYSTEM, { runId: run.id });
  const { lines } = await log.lines({ from: 100_000, limit: 5 });
  expect(lines.map((line) => line.text)).toEqual(["100000".padStart(100, "0"), "ERROR: too much"]);
});

test("a kubeconfig may sign in with a certificate or a program", async () => {
  await cluster.kubectl(
    "create",
    "rolebinding",
    "by-certificate",
    "-n",
    NAMESPACE,
    "--role=signalbox",
    "--user=server",
  );
  const certified = kubeconfig({}, { "client-certificate": ca.certFile, "client-key": ca.keyFile });
  await expect
    .poll(() => kubernetesJob.probe!(connection({ kubeconfig: certified })))
    .toMatch("may run Jobs");
  const credential = JSON.stringify({ kind: "ExecCredential", status: { token } });
  const exec = { apiVersion: "client.authentication.k8s.io/v1", command: "echo", args: [credential] };
  expect(await kubernetesJob.probe!(connection({ kubeconfig: kubeconfig({}, { exec }) }))).toMatch(
    "may run Jobs",
  );
});

test("the cluster is reached through a proxy, and trusted by the private CA or by its own", async () => {
  const squid = await startSquid(["cluster.test"], "etl", "password");
  onTestFinished(() => (useNetworkSettings({}), squid.stop()));
  const server = cluster.url.replace("127.0.0.1", "cluster.test");
  const probe = (where) => kubernetesJob.probe!(connection({ kubeconfig: kubeconfig({ server, ...where }) }));
  const HTTPS_PROXY = `http://etl:password@${squid.host}`;
  useNetworkSettings({ HTTPS_PROXY });
  expect(await probe({})).toMatch("may run Jobs");
  await expect(probe({ "certificate-authority": undefined })).rejects.toThrow(/certificate/);
  useNetworkSettings({ HTTPS_PROXY, SIGNALBOX_CA_FILE: ca.file });
  expect(await probe({ "certificate-authority": undefined })).toMatch("may run Jobs");
  await expect.poll(squid.log).toContain("200 CONNECT cluster.test");
});

test("a worker killed before or after each step costs no attempt, starts no second pod and repeats no line", async () => {
  const requests = {
    create: /^POST \S+\/jobs/,
    secret: /^POST \S+\/secrets/,
    resume: /^PATCH/,
    log: /^GET \S+\/log/,
    cause: /^GET \S+tailLines/,
    delete: /^DELETE/,
    cancel: /^DELETE/,
  };
  const steps = Object.entries(requests).flatMap(([step, pattern]) =>
    ["before", "after"].map((when) => ({ name: `${when}-${step}`, step, when, pattern, held: false })),
  );
  // It passes requests on, but leaves the first of each step unanswered.
  async function relay(incoming, outgoing) {
    const { method, url, headers } = incoming;
    const body = await text(incoming).catch(() => "");
    const said = `${method} ${url} ${body}`;
    const step = steps.find(({ name, pattern, held }) => !held && said.includes(name) && pattern.test(said));
    if (step?.when === "before") return void (step.held = true);
    const onward = request(cluster.url + url, { method, headers, ca: readFileSync(ca.file) }, (reply) => {
      if (step) step.held = !!reply.resume();
      else reply.pipe(outgoing.writeHead(reply.statusCode!, reply.headers));
    });
    onward.on("error", () => outgoing.destroy()).end(body);
  }
  const front = createServer(ca.server, (incoming, outgoing) => void relay(incoming, outgoing));
  await once(front.listen(0, "127.0.0.1"), "listening");
  const endings = { cause: "exit 3", cancel: "exec sleep 600" };
  const jobs = steps.map(({ name, step }) => [
    name,
    {
      ...shell(`echo one; echo $WORD; echo 7 > $SIGNALBOX_OUTPUT; ${endings[step] ?? ""}`),
      env: { WORD: "two" },
    },
  ]);
  const real = await startTestSignalbox({
    files: projectOf(Object.fromEntries(jobs), {
      connections: { cluster: connection({ kubeconfig: { env: "CONFIG" } }) },
    }),
    servers: true,
    now: "real",
    roles: ["scheduler"],
    env: {
      SIGNALBOX_LEASE: "10s",
      CONFIG: kubeconfig({ server: `https://127.0.0.1:${front.address().port}` }),
    },
  });
  const command = ["--import", "tsx", join(ROOT, "src/main.ts"), "start", "--role", "worker"];
  const startWorker = () => spawn(process.execPath, command, { env: real.env, stdio: "ignore" });
  let worker = startWorker();
  onTestFinished(async () => {
    worker.kill("SIGKILL");
    front.close().closeAllConnections();
    await real.stop();
  });
  const runs = await Promise.all(steps.map(async (step) => ({ ...step, run: await begin(real, step.name) })));
  for (const { run } of runs.filter(({ step }) => step === "cancel")) {
    await expect.poll(run.log, SLOWLY).toContain("two");
    await run.cancel();
  }
  await expect.poll(() => steps.filter(({ held }) => !held), SLOWLY).toEqual([]);
  // These lines are stored, but not the place in the log that they reach.
  await expect.poll(runs.find(({ name }) => name === "after-cause").run.log, SLOWLY).toContain("two");
  worker.kill("SIGKILL");
  worker = startWorker();

  const results = {
    cause: { state: "failed", error: expect.stringContaining("exit code 3") },
    cancel: { state: "cancelled" },
  };
  for (const { name, step, run } of runs) {
    const result = results[step] ?? { state: "succeeded", output: 7 };
    await expect.poll(run.task, { ...SLOWLY, message: name }).toMatchObject({ ...result, attempts: 1 });
    expect(await run.log(), name).toBe("one\ntwo\n");
    expect(
      kubelet.started().filter((pod) => pod.startsWith(name)),
      name,
    ).toHaveLength(1);
    await expectCleanedUp(name);
  }
}, 300_000);
