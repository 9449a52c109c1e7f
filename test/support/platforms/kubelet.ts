import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** Calls the API server as its administrator. An error's body is answered like any other. */
export function adminOf({ url, token }, caFile: string) {
  const ca = readFileSync(caFile);
  return async (method: string, path: string, body?: object): Promise<any> => {
    const type = method === "PATCH" ? "application/strategic-merge-patch+json" : "application/json";
    const text = body ? JSON.stringify(body) : "";
    const headers = {
      authorization: `Bearer ${token}`,
      "content-type": type,
      "content-length": Buffer.byteLength(text),
    };
    return json((await once(request(url + path, { method, ca, headers }).end(text), "response"))[0]);
  };
}

const ended = (terminated: object) => ({ terminated: { ...terminated, finishedAt: new Date() } });

/** What these images do in place of running. */
const FATES = {
  missing: { phase: "Pending", state: { waiting: { reason: "ErrImagePull", message: "manifest unknown" } } },
  greedy: { phase: "Failed", state: ended({ exitCode: 137, reason: "OOMKilled" }) },
  empty: {
    phase: "Failed",
    state: ended({ exitCode: 128, reason: "StartError", message: 'exec: "load": executable file not found' }),
  },
  hoarder: {
    phase: "Failed",
    reason: "Evicted",
    message: "The node was low on resource: ephemeral-storage. ",
    state: ended({ exitCode: 137, reason: "Error" }),
  },
};

/** A node for one namespace. It runs a pod's first container as a local process, and serves its log. */
export async function startKubelet(api: ReturnType<typeof adminOf>, certificate: object, namespace: string) {
  const base = `/api/v1/namespaces/${namespace}`;
  const dir = mkdtempSync(join(tmpdir(), "signalbox-kubelet-"));
  const pods = new Map<string, { lines: string[]; done: boolean; signal?: (name: string) => void }>();

  const server = createServer(certificate, (incoming, outgoing) => {
    const { pathname, searchParams: query } = new URL(incoming.url!, "https://127.0.0.1");
    const since = Date.parse(query.get("sinceTime") ?? "1970-01-01");
    const lines = (pods.get(pathname.split("/")[3]!)?.lines ?? [])
      .filter((line) => Date.parse(line.slice(0, line.indexOf(" "))) >= since)
      .slice(-Number(query.get("tailLines") ?? 0))
      .map((line) => (query.get("timestamps") ? line : line.slice(line.indexOf(" ") + 1)));
    outgoing.end(Buffer.from(lines.join("")).subarray(0, Number(query.get("limitBytes") ?? Infinity)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const room = { cpu: "8", memory: "16Gi", pods: "110" };
  await api("POST", "/api/v1/nodes", {
    metadata: { name: "stand-in" },
    status: {
      capacity: room,
      allocatable: room,
      addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
      daemonEndpoints: { kubeletEndpoint: { Port: server.address().port } },
    },
  });

  async function run({ metadata, spec }) {
    const [{ name, image, command = [], args = [], env: variables }] = spec.containers;
    const pod = { lines: [], done: false, signal: undefined };
    pods.set(metadata.name, pod);
    const report = ({ state, ...status }) =>
      api("PATCH", `${base}/pods/${metadata.name}/status`, {
        status: {
          ...status,
          containerStatuses: [{ name, image, imageID: "", ready: false, restartCount: 0, state }],
        },
      });
    if (FATES[image]) return report(FATES[image]).then(() => (pod.done = true));

    const env = { PATH: process.env.PATH };
    const expand = (text) => text.replace(/\$\$|\$\((\w+)\)/g, (all, key) => (key ? (env[key] ?? all) : "$"));
    for (const { name: key, value = "", valueFrom } of variables) {
      const from = valueFrom?.secretKeyRef;
      env[key] = from
        ? Buffer.from((await api("GET", `${base}/secrets/${from.name}`)).data[from.key], "base64").toString()
        : expand(value);
    }
    const output = (env.SIGNALBOX_OUTPUT = join(dir, metadata.name));
    writeFileSync(output, "");
    const [program, ...words] = [...command, ...args].map(expand);
    const child = spawn(program, words, { env, cwd: dir, stdio: ["ignore", "pipe", "pipe"] });
    pod.signal = (signal) => (signal === "SIGKILL" || !child.killed) && child.kill(signal);
    for (const input of [child.stdout, child.stderr])
      createInterface({ input }).on("line", (line) =>
        pod.lines.push(`${new Date().toISOString()} ${line}\n`),
      );
    const [[code]] = await Promise.all([
      once(child, "close"),
      report({ phase: "Running", state: { running: {} } }),
    ]);
    const message = readFileSync(output).subarray(0, 4096).toString();
    await report({
      phase: code === 0 ? "Succeeded" : "Failed",
      state: ended({ exitCode: code ?? 143, message }),
    });
    pod.done = true;
  }

  const stopping = new AbortController();
  const syncing = (async () => {
    for (; !stopping.signal.aborted; await sleep(150)) {
      for (const pod of (await api("GET", `${base}/pods?fieldSelector=spec.nodeName=stand-in`)).items) {
        const { name, deletionTimestamp } = pod.metadata;
        const known = pods.get(name);
        if (!known) void run(pod);
        else if (deletionTimestamp && known.done)
          await api("DELETE", `${base}/pods/${name}?gracePeriodSeconds=0`);
        else if (deletionTimestamp) known.signal?.("SIGTERM");
      }
    }
  })();

  return {
    /** Where the containers run. */
    dir,
    /** Every pod that it has ever been given. */
    started: () => [...pods.keys()],
    async stop() {
      stopping.abort();
      await syncing;
      for (const pod of pods.values()) pod.signal?.("SIGKILL");
      while ([...pods.values()].some(({ done, signal }) => signal && !done)) await sleep(20);
      server.closeAllConnections();
      server.close();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
