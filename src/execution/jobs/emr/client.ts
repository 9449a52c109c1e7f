import type {
  ActionOnFailure,
  Cluster,
  ClusterSummary,
  EMR,
  RunJobFlowInput,
  StepCancellationOption,
  StepConfig,
  StepSummary,
} from "@aws-sdk/client-emr";
import { later, MINUTE } from "../../../model/clock.ts";
import { type AwsConnection, awsError, clientsOf } from "../aws/connection.ts";
import { asText } from "../../../definitions/connections.ts";
import type { EmrSettings, StepSettings } from "./settings.ts";

const emrClient = clientsOf(async (config) => new (await import("@aws-sdk/client-emr")).EMR(config));

/** Allows for our clock and Amazon's disagreeing. */
const SKEW = 10 * MINUTE;

/** EMR takes no idempotency token and lists no tags, so the name carries our key. Names hold 256 characters. */
function tagged(name: string, tag: string): string {
  return `${name.slice(0, 160)} [${tag}]`;
}

function stepConfig(step: StepSettings, name: string, onFailure: ActionOnFailure): StepConfig {
  const { jar = "command-runner.jar", mainClass, args } = step;
  return {
    Name: name,
    ActionOnFailure: onFailure,
    HadoopJarStep: { Jar: jar, MainClass: mainClass, Args: args?.map(asText) },
  };
}

export function createdAt(item: ClusterSummary | StepSummary): Date {
  return item.Status?.Timeline?.CreationDateTime ?? new Date(0);
}

export class EmrClient {
  readonly aws: AwsConnection;

  constructor(aws: AwsConnection) {
    this.aws = aws;
  }

  async createCluster(
    { create, steps = [] }: EmrSettings,
    defaultName: string,
    tag: string,
  ): Promise<string> {
    const given = create as RunJobFlowInput;
    const input: RunJobFlowInput = {
      ...given,
      Name: tagged(given.Name ?? defaultName, tag),
      // The cluster ends with its steps even if Signalbox is down, and a cancel can always end it sooner.
      Instances: { ...given.Instances, KeepJobFlowAliveWhenNoSteps: false, TerminationProtected: false },
      Steps: steps.map((step, index) =>
        stepConfig(step, step.name ?? `step ${index + 1}`, "TERMINATE_CLUSTER"),
      ),
    };
    return (await this.#call((emr) => emr.runJobFlow(input))).JobFlowId!;
  }

  async addStep(cluster: string, step: StepSettings, defaultName: string, tag: string): Promise<string> {
    // Any other action on failure would cancel other people's steps, or end their cluster.
    const input = {
      JobFlowId: cluster,
      Steps: [stepConfig(step, tagged(step.name ?? defaultName, tag), "CONTINUE")],
    };
    return (await this.#call((emr) => emr.addJobFlowSteps(input))).StepIds![0]!;
  }

  async cluster(id: string): Promise<Cluster> {
    return (await this.#call((emr) => emr.describeCluster({ ClusterId: id }))).Cluster!;
  }

  async step(cluster: string, id: string): Promise<StepSummary | undefined> {
    const input = { ClusterId: cluster, StepIds: [id] };
    return (await this.#call((emr) => emr.listSteps(input))).Steps?.[0];
  }

  /** Newest first, and at least as far back as `since`. */
  async steps(cluster: string, since?: Date): Promise<StepSummary[]> {
    const steps: StepSummary[] = [];
    let Marker: string | undefined;
    do {
      const page = await this.#call((emr) => emr.listSteps({ ClusterId: cluster, Marker }));
      steps.push(...(page.Steps ?? []));
      Marker = page.Marker;
    } while (Marker && !(since && createdAt(steps.at(-1)!) < later(since, -SKEW)));
    return steps;
  }

  /** Newest first, in every state. */
  async clusters(since: Date, until?: Date): Promise<ClusterSummary[]> {
    const clusters: ClusterSummary[] = [];
    const window = { CreatedAfter: later(since, -SKEW), CreatedBefore: until };
    let Marker: string | undefined;
    do {
      const page = await this.#call((emr) => emr.listClusters({ ...window, Marker }));
      clusters.push(...(page.Clusters ?? []));
      Marker = page.Marker;
    } while (Marker);
    return clusters.sort((a, b) => createdAt(b).getTime() - createdAt(a).getTime());
  }

  async cancelStep(cluster: string, id: string, how: StepCancellationOption): Promise<void> {
    const input = { ClusterId: cluster, StepIds: [id], StepCancellationOption: how };
    await this.#call((emr) => emr.cancelSteps(input));
  }

  async terminate(cluster: string): Promise<void> {
    await this.#call((emr) => emr.terminateJobFlows({ JobFlowIds: [cluster] }));
  }

  async #call<Reply>(send: (emr: EMR) => Promise<Reply>): Promise<Reply> {
    try {
      return await send(await emrClient(this.aws));
    } catch (error) {
      throw awsError(error);
    }
  }
}
