import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { loadKubeConfig } from "../../src/execution/jobs/kubernetes/kubeconfig.ts";
import { newLines } from "../../src/execution/jobs/kubernetes/log.ts";
import { jobNameOf, manifestOf } from "../../src/execution/jobs/kubernetes/manifest.ts";
import { kubernetesConnection, kubernetesSettings } from "../../src/execution/jobs/kubernetes/settings.ts";
import { statusOf } from "../../src/execution/jobs/kubernetes/status.ts";
import { readYaml } from "../../src/definitions/files/yaml-file.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { openLog } from "../../src/operations/runs/logs.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { begin, projectOf } from "./project.ts";

// kubernetes.platforms.test.ts runs the job type against a real API server.

const given = (settings) => ({ connection: "cluster", image: "etl:1", ...settings });
const contextOf = (settings, env = {}) => ({
  settings: kubernetesSettings.parse(given(settings)),
  env,
  run: { id: 7, pipeline: "Daily_Trips" },
  task: "load[3]",
  key: "sb-1",
  date: "2027-02-01",
  redact: (text) => text.replaceAll("hunter22", "[redacted]"),
});
const mainOf = ({ job }) => job.spec.template.spec.containers[0];

describe("the Job", () => {
  test("has a valid name that only its attempt has", () => {
    const names = ["a", "b"].map((key) =>
      jobNameOf({ run: { pipeline: "_É".repeat(50) }, task: "x".repeat(99), key }),
    );
    for (const name of names) expect(name).toMatch(/^[a-z\d][a-z\d-]{0,55}[a-z\d]$/);
    expect(names[0]).not.toBe(names[1]);
  });

  test("takes every variable, and any word that holds a secret, from its Secret", () => {
    const made = manifestOf(contextOf({ args: ["--key=hunter22", "$(PIN)", 4] }, { PIN: "x9z" }));
    expect(JSON.stringify(made.job)).not.toMatch(/hunter22|x9z/);
    expect(made.values).toMatchObject({ PIN: "x9z", SIGNALBOX_ARG_0: "--key=hunter22" });
    expect(mainOf(made).args).toEqual(["$(SIGNALBOX_ARG_0)", "$$(PIN)", "4"]);
  });

  test("is refused if a secret would show in its spec", () => {
    const spec = { template: { metadata: { annotations: { note: "hunter22" } } } };
    expect(() => manifestOf(contextOf({ spec }))).toThrow(/annotations\.note holds a secret/);
  });

  test("keeps what `spec` adds, and never restarts", () => {
    const containers = [
      { name: "proxy", image: "proxy:1" },
      { name: "main", workingDir: "/app" },
    ];
    const made = manifestOf(
      contextOf({ spec: { template: { spec: { serviceAccountName: "etl", containers } } } }),
    );
    expect(made.job.spec).toMatchObject({
      backoffLimit: 0,
      template: {
        spec: {
          serviceAccountName: "etl",
          restartPolicy: "Never",
          containers: [{ name: "main", image: "etl:1", workingDir: "/app" }, containers[0]],
        },
      },
    });
  });
});

describe("settings", () => {
  afterEach(() => void vi.unstubAllEnvs());

  test.each([
    [{ command: ["sh", "-ec", "load {{ date }}"] }, /takes no templates/],
    [{ command: ["bash", "-o", "pipefail", "-c"], args: ["load {{ date }}"] }, /takes no templates/],
    [{ command: ["python3", "-c", "load('{{ date }}')"] }, /takes no templates/],
    [{ args: [{ env: "TOKEN" }] }, /A secret is read only/],
    [{ command: "python load.py" }, /list of words/],
    [{ resources: { limits: { memory: "4GB" } } }, /like 500m, 2 or 4Gi/],
    [{ spec: { backoffLimit: 3 } }, /retries/],
    [{ spec: { nodeSelector: {} } }, /go under template.spec/],
  ])("%j is refused", (settings, advice) => {
    expect(kubernetesSettings.safeParse(given(settings)).error?.message).toMatch(advice);
  });

  test("a program's own -c may be a template", () => {
    expect(
      kubernetesSettings.safeParse(given({ command: ["python", "load.py", "-c", "{{ date }}"] })).error,
    ).toBeUndefined();
  });

  test("a word keeps its digits", () => {
    const [document] = readYaml("kubernetes: { args: [--version, 1.10] }", () => {});
    expect(JSON.stringify(document)).toContain('["--version","1.10"]');
  });

  test("a connection never falls back on another cluster, nor quotes its kubeconfig", async () => {
    vi.stubEnv("KUBERNETES_SERVICE_HOST", "");
    await expect(loadKubeConfig({})).rejects.toThrow(/not in a Kubernetes pod/);
    await expect(loadKubeConfig({ kubeconfig: "/no/such/file" })).rejects.toThrow(/cannot be read/);
    await expect(loadKubeConfig({ kubeconfig: "\n" })).rejects.toThrow(/is empty/);
    const clusters = [{ name: "c", cluster: { server: "https://127.0.0.1:1" } }];
    const userless = JSON.stringify({
      clusters,
      contexts: [{ name: "a", context: { cluster: "c", user: "u" } }],
    });
    await expect(loadKubeConfig({ kubeconfig: userless, context: "a" })).rejects.toThrow(/lacks the user/);
    const relative = { type: "kubernetes", namespace: "jobs", kubeconfig: "kube.yml" };
    expect(kubernetesConnection.safeParse(relative).error?.message).toContain("{ file: path }");
    const broken = await loadKubeConfig({ kubeconfig: "token: hunter22\n  users: [" }).catch(String);
    expect(broken).toMatch(/not valid/);
    expect(broken).not.toContain("hunter22");
  });
});

describe("a pod's status", () => {
  const at = (second) => new Date(second * 1000);
  const exit = (exitCode, more = {}) => ({ terminated: { exitCode, finishedAt: at(100), ...more } });
  const pod = (state, status = {}, metadata = {}) => ({
    metadata,
    spec: {
      containers: [{ name: "main" }],
      initContainers: [{ name: "fetch" }, { name: "mesh", restartPolicy: "Always" }],
    },
    status: { containerStatuses: [{ name: "main", image: "etl:1", state }], ...status },
  });
  const init = (name, state) => ({ initContainerStatuses: [{ name, state }] });
  const deleted = (second) => ({ deletionTimestamp: at(second + 30), deletionGracePeriodSeconds: 30 });
  const failure = (cause) => ({ is: "failed", error: expect.stringMatching(cause) });

  test.each([
    [
      "out of memory with no limit",
      pod(exit(137, { reason: "OOMKilled" })),
      failure(/Set resources.requests.memory/),
    ],
    [
      "a failed init container",
      pod({ waiting: {} }, init("fetch", exit(2))),
      { is: "exited", container: "fetch", code: 2 },
    ],
    ["a sidecar that was stopped", pod(exit(0), init("mesh", exit(143))), { is: "succeeded" }],
    [
      "an exit with 0 after being told to stop",
      pod(exit(0), {}, deleted(90)),
      failure(/deleted before it finished/),
    ],
    ["deleted after it finished", pod(exit(0), {}, deleted(110)), { is: "succeeded" }],
    [
      "a pull that is retried",
      pod({ waiting: { reason: "ImagePullBackOff" } }),
      { is: "blocked", kind: "image" },
    ],
    [
      "a name that no image can have",
      pod({ waiting: { reason: "InvalidImageName" } }),
      { is: "failed", permanent: true },
    ],
    [
      "a missing ConfigMap",
      pod({ waiting: { reason: "CreateContainerConfigError" } }),
      { is: "blocked", kind: "fault" },
    ],
  ])("%s", (_, one, status) => expect(statusOf({}, one)).toMatchObject(status));

  test("a complete Job whose pod has gone is no proof of success", () => {
    const job = { status: { conditions: [{ type: "Complete", status: "True" }] } };
    expect(statusOf(job, undefined)).toEqual({ is: "unknown" });
  });
});

describe("the log", () => {
  test("gives each line once, wherever the reads fall and although the streams are out of order", () => {
    const times = ["01.5", "01.5", "02.000000001", "01.999999999", "02.1", "09", "09.25"];
    const lines = times.map((time, index) => `2027-02-01T00:00:0${time.slice(1)}Z line ${index}\n`);
    for (let reads = 0; reads < 2 ** lines.length; reads++) {
      let [cursor, copied] = [undefined, ""];
      for (let written = 1; written <= lines.length; written++) {
        if (!(reads & (1 << (written - 1))) && written < lines.length) continue;
        const answer = lines.slice(0, written).filter((line) => line >= (cursor?.since ?? ""));
        const page = newLines(answer.join(""), cursor, false);
        [cursor, copied] = [page.cursor, copied + page.text];
      }
      expect(copied).toBe(lines.map((_, index) => `line ${index}\n`).join(""));
    }
  });

  test("copied over many checks, it is whole, and a piece that was copied twice shows once", async () => {
    const type = `import { defineJobType, z } from "signalbox";
      export default defineJobType({
        name: "chatty",
        schema: z.object({}),
        start: async () => ({ state: "running", handle: { piece: 0 }, checkIn: 1 }),
        async check({ piece, mark, repeated }, context) {
          const next = await context.resumeLog(mark);
          context.write("piece " + piece + " " + "x".repeat(200_000) + "\\n");
          if (piece === 11) return { state: "succeeded" };
          const handle = piece === 10 && !repeated ? { piece, mark, repeated: true } : { piece: piece + 1, mark: next };
          return { state: "running", handle, checkIn: 1 };
        },
      });`;
    const box = await startTestSignalbox({
      files: { ...projectOf({ talk: { chatty: {} } }), "pipelines/type.ts": type },
    });
    onTestFinished(() => box.stop());
    const run = await begin(box, "talk");
    expect(await run.ended()).toMatchObject({ state: "succeeded" });
    const { log } = await openLog(box.services, SYSTEM, { runId: run.id });
    const { lines } = await log.lines({ from: 1, limit: 100 });
    expect(lines.map(({ text }) => text.split(" ")[1]).join()).toBe("0,1,2,3,4,5,6,7,8,9,10,11");
  });
});
