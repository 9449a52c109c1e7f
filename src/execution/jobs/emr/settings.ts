import { z } from "zod";
import { awsFields } from "../aws/connection.ts";
import { observe } from "../fields.ts";
import { clusterProblems } from "./request-shape.ts";

/** Those of a RunJobFlow request that a task may set, named here for editors. */
const CLUSTER_MEMBERS =
  `AdditionalInfo AmiVersion Applications AutoScalingRole AutoTerminationPolicy BootstrapActions
  Configurations CustomAmiId EbsRootVolumeIops EbsRootVolumeSize EbsRootVolumeThroughput ExtendedSupport JobFlowRole
  KerberosAttributes LogEncryptionKmsKeyId LogUri ManagedScalingPolicy MonitoringConfiguration OSReleaseLabel
  PlacementGroupConfigs ReleaseLabel RepoUpgradeOnBoot ScaleDownBehavior SecurityConfiguration ServiceRole
  StepExecutionRoleArn Tags VisibleToAllUsers`.split(/\s+/);

const cluster = z
  .strictObject({
    ...Object.fromEntries(CLUSTER_MEMBERS.map((name) => [name, z.json().optional()])),
    Name: z.string().optional(),
    Instances: z.record(z.string(), z.json()),
  })
  .superRefine((create, check) => {
    for (const problem of clusterProblems(create)) check.addIssue({ code: "custom", ...problem });
  });

const step = z.strictObject({
  name: z.string().optional(),
  jar: z.string().optional().describe("command-runner.jar by default"),
  mainClass: z.string().optional(),
  args: z.array(z.json()).optional(),
});

export const emrSchema = z
  .strictObject({
    ...awsFields,
    create: cluster.optional().describe("A RunJobFlow request, for a cluster that ends with its steps"),
    cluster: z
      .string()
      .min(1)
      .optional()
      .describe("The id of a cluster to add the steps to or, with none, to track"),
    steps: z.array(step).min(1).max(256).optional(),
    observe,
    name: z
      .string()
      .optional()
      .describe("Observe the cluster (or the step of `cluster`) made in this run's period"),
  })
  .refine((task) => task.observe || !task.create !== !task.cluster, "Give either create or cluster")
  .refine((task) => !task.create || task.steps, "A new cluster needs steps")
  .refine((task) => task.observe || !task.name, "name needs observe: true")
  .refine(
    (task) => !task.observe || (!task.create && !task.steps && (task.cluster || task.name)),
    "Observe a cluster or a name, with no create or steps",
  );

export type EmrSettings = z.infer<typeof emrSchema>;
export type StepSettings = z.infer<typeof step>;
