import { awsConnectionTo } from "./lambda.ts";
import { type Answer, type Call, type RemoteJob, StandIn } from "./stand-in.ts";

interface Step {
  id: string;
  name: string;
  job: RemoteJob;
}

interface Cluster {
  id: string;
  name: string;
  createdAt: Date;
  keepsAlive: boolean;
  /** Oldest first. */
  steps: Step[];
  terminatedAt?: Date;
  /** Set it to end the cluster before its steps run, as a bad subnet does. */
  invalid?: string;
}

const TERMINATION = 60_000;
const BURST = 10;
const REFILL = 2000;
const PAGE = 50;

function error(type: string, message: string): Answer {
  return { status: 400, body: { __type: type, message } };
}

function page<Item>(items: Item[], marker = "0"): [Item[], string | undefined] {
  const end = Number(marker) + PAGE;
  return [items.slice(end - PAGE, end), end < items.length ? String(end) : undefined];
}

/** EMR, with its default quotas. Each step is a job. It has one long-lived cluster, j-SHARED. */
export class EmrStandIn extends StandIn {
  /** The option of each CancelSteps call. */
  readonly cancellations: string[] = [];
  ignoresInterrupts = false;
  readonly clusters = new Map<string, Cluster>([
    ["j-SHARED", { id: "j-SHARED", name: "shared", createdAt: new Date(0), keepsAlive: true, steps: [] }],
  ]);
  /** How long something new stays out of lists. */
  listingDelay = 0;
  /** Off, since a test's clock often stands still. */
  enforcesQuotas = false;
  throttled = 0;
  readonly #freeAt = new Map<string, number>();

  get connection(): object {
    return awsConnectionTo(this.url);
  }

  /** A transient cluster with one step, started by something else. */
  schedule(name: string): { id: string; job: RemoteJob } {
    const cluster = this.#create(undefined, {
      Name: name,
      Instances: {},
      Steps: [{ Name: name, HadoopJarStep: {} }],
    });
    return { id: cluster.id, job: cluster.steps[0]!.job };
  }

  stateOf({ steps, keepsAlive, terminatedAt, invalid }: Cluster): string {
    if (invalid) return "TERMINATED_WITH_ERRORS";
    if (terminatedAt)
      return this.clock.now().getTime() - terminatedAt.getTime() < TERMINATION ? "TERMINATING" : "TERMINATED";
    if (steps.some(({ job }) => job.state === "running")) return "RUNNING";
    return keepsAlive ? "WAITING" : "TERMINATED";
  }

  protected answer(call: Call): Answer {
    const operation = String(call.headers["x-amz-target"]).replace("ElasticMapReduce.", "");
    if (this.#isOverQuota(operation)) return error("ThrottlingException", "Rate exceeded");
    const input = JSON.parse(call.body);
    if (operation === "RunJobFlow") return { body: { JobFlowId: this.#create(call, input).id } };
    if (operation === "ListClusters") return this.#listClusters(input);
    const cluster = this.clusters.get(input.ClusterId ?? input.JobFlowId ?? input.JobFlowIds[0]);
    if (!cluster) return error("InvalidRequestException", "Cluster id is not valid.");
    switch (operation) {
      case "DescribeCluster":
        return { body: { Cluster: this.#describe(cluster) } };
      case "ListSteps":
        return this.#listSteps(cluster, input);
      case "AddJobFlowSteps":
        if (this.stateOf(cluster).startsWith("TERMINAT"))
          return error("ValidationException", "The cluster is shutting down.");
        return {
          body: { StepIds: input.Steps.map((step: any) => this.#addStep(call, cluster, step, step.Name)) },
        };
      case "CancelSteps":
        this.cancellations.push(input.StepCancellationOption);
        if (this.ignoresInterrupts && input.StepCancellationOption === "SEND_INTERRUPT") return { body: {} };
        for (const { id, job } of cluster.steps)
          if (input.StepIds.includes(id)) this.end(job, { state: "stopped" });
        return { body: {} };
      case "TerminateJobFlows":
        cluster.terminatedAt ??= this.clock.now();
        for (const { job } of cluster.steps) this.end(job, { state: "stopped" });
        return { body: {} };
      default:
        return this.refuse(operation, error("UnknownOperationException", operation));
    }
  }

  #isOverQuota(operation: string): boolean {
    if (!this.enforcesQuotas) return false;
    const now = this.clock.now().getTime();
    const freeAt = Math.max(this.#freeAt.get(operation) ?? 0, now) + REFILL;
    if (freeAt - now > BURST * REFILL) return ++this.throttled > 0;
    this.#freeAt.set(operation, freeAt);
    return false;
  }

  #create(call: Call | undefined, { Name, Instances, Steps }: any): Cluster {
    const id = `j-${this.clusters.size}`;
    const keepsAlive = Instances.KeepJobFlowAliveWhenNoSteps ?? false;
    const cluster = { id, name: Name, createdAt: this.clock.now(), keepsAlive, steps: [] };
    this.clusters.set(id, cluster);
    for (const step of Steps) this.#addStep(call, cluster, step, `${Name} ${step.Name}`);
    return cluster;
  }

  #addStep(call: Call | undefined, cluster: Cluster, step: any, key: string): string {
    const id = `s-${this.jobs.length}`;
    cluster.steps.push({ id, name: step.Name, job: this.begin(call, id, key, step.HadoopJarStep.Args) });
    return id;
  }

  #isListed(createdAt: Date): boolean {
    return this.clock.now().getTime() - createdAt.getTime() >= this.listingDelay;
  }

  #describe(cluster: Cluster): object {
    // As in EMR, this is also the code when steps have failed.
    const ordinary = cluster.terminatedAt ? "USER_REQUEST" : "ALL_STEPS_COMPLETED";
    const StateChangeReason = {
      Code: cluster.invalid ? "VALIDATION_ERROR" : ordinary,
      Message: cluster.invalid,
    };
    const Timeline = { CreationDateTime: cluster.createdAt.getTime() / 1000 };
    return {
      Id: cluster.id,
      Name: cluster.name,
      Status: { State: this.stateOf(cluster), StateChangeReason, Timeline },
    };
  }

  #listClusters({ CreatedAfter, CreatedBefore = Infinity, Marker }: any): Answer {
    const listed = [...this.clusters.values()].filter(({ createdAt }) => {
      const seconds = createdAt.getTime() / 1000;
      return this.#isListed(createdAt) && seconds >= CreatedAfter && seconds <= CreatedBefore;
    });
    const [clusters, next] = page(listed, Marker);
    return { body: { Clusters: clusters.map((cluster) => this.#describe(cluster)), Marker: next } };
  }

  #listSteps(cluster: Cluster, { StepIds, Marker }: any): Answer {
    const listed = cluster.steps.filter(
      ({ id, job }) => StepIds?.includes(id) ?? this.#isListed(job.createdAt),
    );
    const [steps, next] = page(listed.reverse(), Marker);
    const states = { running: "RUNNING", succeeded: "COMPLETED", failed: "FAILED", stopped: "CANCELLED" };
    const Steps = steps.map(({ id, name, job }) => ({
      Id: id,
      Name: name,
      Status: {
        State: cluster.invalid ? "CANCELLED" : states[job.state],
        FailureDetails: job.error && { Message: job.error, LogFile: `s3://logs/${id}/stderr.gz` },
        Timeline: { CreationDateTime: job.createdAt.getTime() / 1000 },
      },
    }));
    return { body: { Steps, Marker: next } };
  }
}
