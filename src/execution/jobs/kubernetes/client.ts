import { Agent } from "node:https";
import type * as Sdk from "@kubernetes/client-node";
import { SECOND } from "../../../model/clock.ts";
import { messageOf, PermanentError } from "../../../model/errors.ts";
import { mapValues } from "../../../model/group-by.ts";
import { stringifyJson, tryParseJson } from "../../../model/json.ts";
import { isTransient } from "../../../platform/http-client.ts";
import { nodeAgents } from "../../../platform/network/node-agents.ts";
import { settlesWithin } from "../../../platform/within.ts";
import { loadKubeConfig } from "./kubeconfig.ts";
import type { KubernetesConnection } from "./settings.ts";

const ANSWER_WITHIN = 60 * SECOND;

type Right = { verb: string; group?: string; resource: string; subresource?: string };

/** All that the job type asks of a cluster. deploy/kubernetes/jobs.yml grants just these. */
export const RIGHTS: Right[] = [
  ...["create", "get", "patch", "delete"].map((verb) => ({ verb, group: "batch", resource: "jobs" })),
  { verb: "list", resource: "pods" },
  { verb: "get", resource: "pods", subresource: "log" },
  { verb: "create", resource: "secrets" },
  { verb: "list", resource: "events" },
];

/** The API server understood the request, and said no. */
export class Refused extends PermanentError {
  readonly status: number;
  readonly reason: string | undefined;

  constructor(status: number, message: string, reason?: string) {
    super(status === 401 ? "Kubernetes does not accept the credentials" : `Kubernetes refused: ${message}`);
    [this.status, this.reason] = [status, reason];
  }
}

function ifMissing(error: unknown): undefined {
  if (error instanceof Refused && error.status === 404) return undefined;
  throw error;
}

function ifExists(error: unknown): undefined {
  if (error instanceof Refused && error.reason === "AlreadyExists") return undefined;
  throw error;
}

type Api<Instance> = new (configuration: Sdk.Configuration) => Instance;

/** One namespace of one cluster. */
export class KubernetesClient {
  readonly namespace: string;
  readonly #sdk: typeof Sdk;
  readonly #config: Sdk.KubeConfig;
  readonly #inCluster: boolean;

  private constructor(sdk: typeof Sdk, config: Sdk.KubeConfig, connection: KubernetesConnection) {
    this.namespace = connection.namespace;
    this.#sdk = sdk;
    this.#config = config;
    this.#inCluster = !connection.kubeconfig;
  }

  static async open(connection: KubernetesConnection): Promise<KubernetesClient> {
    const config = await loadKubeConfig(connection);
    return new KubernetesClient(await import("@kubernetes/client-node"), config, connection);
  }

  async #call<Instance, Result>(
    api: Api<Instance>,
    send: (api: Instance) => Promise<Result>,
    amend?: (request: Sdk.RequestContext) => unknown,
  ): Promise<Result> {
    const { server, proxyUrl } = this.#config.getCurrentCluster()!;
    const pre = async (request: Sdk.RequestContext): Promise<Sdk.RequestContext> => {
      const agent = request.getAgent();
      // The pod's own cluster is never behind a proxy, and a kubeconfig's own proxy comes first.
      if (agent instanceof Agent && !proxyUrl && !this.#inCluster)
        request.setAgent(nodeAgents(agent.options).httpsAgent);
      amend?.(request);
      request.setSignal(AbortSignal.timeout(ANSWER_WITHIN));
      return request;
    };
    const configuration = this.#sdk.createConfiguration({
      baseServer: new this.#sdk.ServerConfiguration(server, {}),
      authMethods: { default: this.#config },
      promiseMiddleware: [{ pre, post: async (response) => response }],
    });
    try {
      const reply = send(new api(configuration));
      // The signal does not reach a sign-in program that hangs.
      if (!(await settlesWithin(reply, ANSWER_WITHIN))) throw new Error("no reply in time");
      return await reply;
    } catch (error) {
      if (!(error instanceof this.#sdk.ApiException))
        throw new Error(`${new URL(server).host} did not answer: ${messageOf(error)}`, { cause: error });
      const said: unknown = typeof error.body === "string" ? tryParseJson(error.body) : error.body;
      const { kind, message = `HTTP ${error.code}`, reason } = (said ?? {}) as Sdk.V1Status;
      // A 404 from a gateway must not pass for "the Job is gone". A conflict is two writers updating one quota.
      if (isTransient(error.code) || reason === "Conflict" || (error.code === 404 && kind !== "Status"))
        throw new Error(`Kubernetes answered ${error.code}: ${message}`);
      throw new Refused(error.code, message, reason);
    }
  }

  /** Undefined if there is one of that name already. */
  createJob(job: object, dryRun?: "All"): Promise<Sdk.V1Job | undefined> {
    const request = { namespace: this.namespace, body: {}, fieldValidation: "Strict", dryRun };
    // The client's own serialiser would drop a misspelt field without a word.
    const asWritten = (sent: Sdk.RequestContext): void => sent.setBody(stringifyJson(job));
    return this.#call(this.#sdk.BatchV1Api, (api) => api.createNamespacedJob(request), asWritten).catch(
      ifExists,
    );
  }

  job(name: string): Promise<Sdk.V1Job | undefined> {
    const request = { namespace: this.namespace, name };
    return this.#call(this.#sdk.BatchV1Api, (api) => api.readNamespacedJob(request)).catch(ifMissing);
  }

  /** The Job owns it, so the cluster deletes the two together, whatever becomes of Signalbox. */
  async createSecret({ name, uid, labels }: Sdk.V1ObjectMeta, values: Record<string, string>): Promise<void> {
    const body = {
      metadata: {
        name,
        labels,
        ownerReferences: [{ apiVersion: "batch/v1", kind: "Job", name: name!, uid: uid! }],
      },
      immutable: true,
      data: mapValues(values, (value) => Buffer.from(value).toString("base64")),
    };
    const request = { namespace: this.namespace, body };
    await this.#call(this.#sdk.CoreV1Api, (api) => api.createNamespacedSecret(request)).catch(ifExists);
  }

  /** Only this very Job, and not a later one of the same name. */
  async resume({ name, uid }: Sdk.V1ObjectMeta): Promise<void> {
    const body = [
      { op: "test", path: "/metadata/uid", value: uid },
      { op: "replace", path: "/spec/suspend", value: false },
    ];
    const request = { namespace: this.namespace, name: name!, body };
    await this.#call(this.#sdk.BatchV1Api, (api) => api.patchNamespacedJob(request));
  }

  /** The Job stays until its pods have gone. */
  async deleteJob(name: string): Promise<void> {
    const request = { namespace: this.namespace, name, body: { propagationPolicy: "Foreground" } };
    await this.#call(this.#sdk.BatchV1Api, (api) => api.deleteNamespacedJob(request)).catch(ifMissing);
  }

  async podsOf(job: string): Promise<Sdk.V1Pod[]> {
    const request = { namespace: this.namespace, labelSelector: `job-name=${job}` };
    return (await this.#call(this.#sdk.CoreV1Api, (api) => api.listNamespacedPod(request))).items;
  }

  /** The latest, such as why a Job has no pod or a volume is not mounted. */
  async warningAbout({ uid }: Sdk.V1ObjectMeta): Promise<string | undefined> {
    const request = { namespace: this.namespace, fieldSelector: `involvedObject.uid=${uid},type=Warning` };
    const { items } = await this.#call(this.#sdk.CoreV1Api, (api) => api.listNamespacedEvent(request));
    const timeOf = (event: Sdk.CoreV1Event): number =>
      Number(event.lastTimestamp ?? event.metadata.creationTimestamp);
    return items.toSorted((a, b) => timeOf(a) - timeOf(b)).at(-1)?.message;
  }

  /** `sinceTime` is added by hand, since the client has only `sinceSeconds`, which counts from the node's own clock. */
  log(
    pod: string,
    container: string,
    {
      sinceTime,
      ...options
    }: { sinceTime?: string; timestamps?: boolean; tailLines?: number; limitBytes?: number },
  ): Promise<string> {
    const request = { namespace: this.namespace, name: pod, container, ...options };
    return this.#call(
      this.#sdk.CoreV1Api,
      (api) => api.readNamespacedPodLog(request),
      (sent) => sinceTime && sent.setQueryParam("sinceTime", sinceTime),
    );
  }

  async version(): Promise<string> {
    return (await this.#call(this.#sdk.VersionApi, (api) => api.getCode())).gitVersion;
  }

  async may(right: Right): Promise<boolean> {
    const body = { spec: { resourceAttributes: { ...right, namespace: this.namespace } } };
    const review = await this.#call(this.#sdk.AuthorizationV1Api, (api) =>
      api.createSelfSubjectAccessReview({ body }),
    );
    return review.status?.allowed ?? false;
  }
}
