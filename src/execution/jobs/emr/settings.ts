import { createRequire } from "node:module";
import { z } from "zod";
import type * as Emr from "@aws-sdk/client-emr";
import type * as Smithy from "@smithy/core/schema";
import { awsFields } from "../aws/connection.ts";
import { didYouMean } from "../../../model/text/suggest.ts";
import type { JobContext } from "../../../definitions/job-type.ts";
import { observe } from "../remote/tracking.ts";

interface ShapeProblem {
  path: (string | number)[];
  message: string;
}

function* problemsIn(
  value: unknown,
  shape: Smithy.NormalizedSchema,
  path: ShapeProblem["path"],
): Iterable<ShapeProblem> {
  // A template may stand for anything, and is checked again once it is filled in.
  if (value === null || (typeof value === "string" && value.includes("{{"))) return;
  const wanted = shape.isListSchema()
    ? "a list"
    : shape.isStructSchema() || shape.isMapSchema()
      ? "a map"
      : "one value";
  const given = Array.isArray(value) ? "a list" : typeof value === "object" ? "a map" : "one value";
  if (given !== wanted) return yield { path, message: `EMR takes ${wanted} here.` };
  if (given === "one value") return;
  const members = shape.isStructSchema() ? shape.getMemberSchemas() : undefined;
  for (const [key, member] of Object.entries(value as object)) {
    const below = [...path, given === "a list" ? Number(key) : key];
    if (!members || Object.hasOwn(members, key))
      yield* problemsIn(member, members?.[key] ?? shape.getValueSchema(), below);
    else
      yield {
        path: below,
        message: `EMR has no setting "${key}" here.${didYouMean(key, Object.keys(members))}`,
      };
  }
}

/** The SDK drops what does not fit a RunJobFlow request without a word, so its own description of one is asked first. */
function clusterProblems(create: object): ShapeProblem[] {
  // Loaded here, so that only a project that creates clusters waits for the SDK.
  const load = createRequire(import.meta.url);
  const { RunJobFlowInput$ } = load("@aws-sdk/client-emr") as typeof Emr;
  const { NormalizedSchema } = load("@smithy/core/schema") as typeof Smithy;
  return [...problemsIn(create, NormalizedSchema.of(RunJobFlowInput$), [])];
}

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
export type Context = JobContext<EmrSettings>;
export type StepSettings = z.infer<typeof step>;
