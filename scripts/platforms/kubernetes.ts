import { generateKeyPairSync, randomUUID } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { stringify } from "yaml";
import { condaEnvironment } from "./conda.ts";
import { type Daemon, freePort, startDaemon } from "./daemon.ts";

export function kubeconfigText(cluster: object, user: object): string {
  return stringify({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "test", cluster }],
    users: [{ name: "test", user }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    "current-context": "test",
  });
}

/** A real control plane on loopback: etcd, the API server, the scheduler and the controllers. It has no node. */
export async function startKubernetes(ca: { file: string; certFile: string; keyFile: string }) {
  const bin = await condaEnvironment("kubernetes", [
    "kubernetes-server=1.34",
    "kubernetes-client=1.34",
    "etcd",
  ]);
  const dir = await mkdtemp(join(tmpdir(), "signalbox-kubernetes-"));
  const [store, peers] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const [port, token, kubeconfig] = [await freePort(), randomUUID(), join(dir, "admin.yml")];
  const url = `https://127.0.0.1:${port}`;
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  await writeFile(join(dir, "accounts.key"), privateKey.export({ type: "pkcs1", format: "pem" }));
  await writeFile(join(dir, "tokens.csv"), `${token},admin,admin,system:masters\n`);
  await writeFile(kubeconfig, kubeconfigText({ server: url, "certificate-authority": ca.file }, { token }));

  const daemons: Daemon[] = [];
  function start(program: string, flags: Record<string, string | number | boolean>): Daemon {
    const words = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    daemons.unshift(startDaemon([join(bin, program), ...words], dir));
    return daemons[0]!;
  }
  const kubectl = (...words: string[]) =>
    execa(join(bin, "kubectl"), ["--kubeconfig", kubeconfig, "--cache-dir", join(dir, "cache"), ...words]);

  start("etcd", {
    "listen-client-urls": store,
    "advertise-client-urls": store,
    "listen-peer-urls": peers,
    "initial-advertise-peer-urls": peers,
    "initial-cluster": `default=${peers}`,
    "unsafe-no-fsync": true,
  });
  await start("kube-apiserver", {
    "etcd-servers": store,
    "bind-address": "127.0.0.1",
    "advertise-address": "127.0.0.1",
    "secure-port": port,
    "endpoint-reconciler-type": "none",
    "service-cluster-ip-range": "10.96.0.0/24",
    "tls-cert-file": ca.certFile,
    "tls-private-key-file": ca.keyFile,
    "client-ca-file": ca.file,
    "token-auth-file": "tokens.csv",
    "authorization-mode": "RBAC",
    "service-account-issuer": url,
    "service-account-key-file": "accounts.key",
    "service-account-signing-key-file": "accounts.key",
    "kubelet-preferred-address-types": "InternalIP",
    // No controller is run that would take this taint off a new node.
    "disable-admission-plugins": "TaintNodesByCondition",
  }).until(() => kubectl("get", "--raw", "/readyz"));
  const client = { kubeconfig, "secure-port": 0, "leader-elect": false };
  start("kube-scheduler", client);
  const controllers = "job,serviceaccount,garbagecollector,resourcequota,deployment,replicaset";
  await start("kube-controller-manager", { ...client, controllers, "kube-api-qps": 200 }).until(() =>
    kubectl("get", "serviceaccount", "default"),
  );

  return {
    url,
    token,
    kubectl,
    async stop() {
      await Promise.all(daemons.map((daemon) => daemon.stop()));
      await rm(dir, { recursive: true, force: true });
    },
  };
}
