import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import type { KubeConfig } from "@kubernetes/client-node";
import { messageOf, PermanentError } from "../../../model/errors.ts";
import { didYouMean } from "../../../model/text/suggest.ts";
import type { KubernetesConnection } from "./settings.ts";

/** A KubeConfig keeps the token that its sign-in program gave, so it is used for as long as its text is the same. */
const loaded = new Map<string, KubeConfig>();
const MOST_LOADED = 100;

async function textOf(kubeconfig: string): Promise<{ text: string; folder: string }> {
  if (/\n|^\{/.test(kubeconfig)) return { text: kubeconfig, folder: process.cwd() };
  const path = resolve(kubeconfig.replace(/^~(?=\/)/, homedir()));
  const text = await readFile(path, "utf8").catch((error: unknown) => {
    throw new PermanentError(`The kubeconfig cannot be read: ${messageOf(error)}`);
  });
  return { text, folder: dirname(path) };
}

/** Never the client's own search, which would take whatever cluster ~/.kube/config names, or else localhost:8080. */
export async function loadKubeConfig({ kubeconfig, context }: KubernetesConnection): Promise<KubeConfig> {
  if (!kubeconfig && !process.env.KUBERNETES_SERVICE_HOST)
    throw new PermanentError(
      'This process is not in a Kubernetes pod, so its connection needs a "kubeconfig".',
    );
  const config = new (await import("@kubernetes/client-node")).KubeConfig();
  if (!kubeconfig) {
    config.loadFromCluster();
    return config;
  }
  const { text, folder } = await textOf(kubeconfig);
  if (!text.trim()) throw new PermanentError("The kubeconfig is empty.");
  const key = JSON.stringify([text, folder, context]);
  const known = loaded.get(key);
  if (known) return known;
  try {
    config.loadFromString(text);
  } catch (error) {
    // A YAML error's message goes on to quote the lines around it, which may hold a token.
    throw new PermanentError(`The kubeconfig is not valid: ${messageOf(error).split("\n")[0]}`);
  }
  config.makePathsAbsolute(folder);
  const name = context ?? config.getCurrentContext();
  if (!name)
    throw new PermanentError('The kubeconfig has no current context. Give the connection a "context".');
  config.setCurrentContext(name);
  if (!config.getCurrentCluster()) {
    const others = config.getContexts().flatMap((one) => (one.name === name ? [] : one.name));
    throw new PermanentError(
      `The kubeconfig has no context "${name}" with a cluster.${didYouMean(name, others)}`,
    );
  }
  if (!config.getCurrentUser())
    throw new PermanentError(`The kubeconfig lacks the user of its context "${name}".`);
  if (loaded.size >= MOST_LOADED) loaded.clear();
  loaded.set(key, config);
  return config;
}
