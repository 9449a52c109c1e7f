import { createHash } from "node:crypto";
import { asText } from "../../../definitions/connections.ts";
import type { JobContext } from "../../../definitions/job-type.ts";
import { DAY, SECOND } from "../../../model/clock.ts";
import { PermanentError } from "../../../model/errors.ts";
import { findInJson } from "../../../model/json.ts";
import { refuseUnpassable, runVariables } from "../process/task-process.ts";
import { type KubernetesSettings, MAIN } from "./settings.ts";

type Context = JobContext<KubernetesSettings>;

/** The kubelet puts this file's text in the pod's status, so an output needs no sidecar and no right to exec. */
const OUTPUT_FILE = "/dev/termination-log";
/** Signalbox deletes a Job once it has the result. This is for when it never comes back. */
const KEPT_UNREAD = 7 * DAY;

const slug = (text: string, longest: number): string =>
  text
    .toLowerCase()
    .replace(/[^a-z\d]+/g, "-")
    .slice(0, longest)
    .replace(/^-|-$/g, "");

/** The same for every worker that has the attempt, so a second start is refused as a duplicate. */
export function jobNameOf({ run, task, key }: Pick<Context, "run" | "task" | "key">): string {
  const hash = createHash("sha256").update(key).digest("hex").slice(0, 16);
  return `${slug(`${run.pipeline}-${task}`, 40) || "task"}-${hash}`;
}

/** Kubernetes expands `$(NAME)` in commands and variables, and reads `$$` as `$`. */
const unexpanded = (text: string): string => text.replaceAll("$", () => "$$");

/** The attempt's Job, suspended, and the values that it may read from a Secret of the same name. */
export function manifestOf(context: Context): { job: object; values: Record<string, string> } {
  const { image, command, args, resources, spec = {} } = context.settings;
  const name = jobNameOf(context);
  const isSecret = (text: unknown): boolean => typeof text === "string" && context.redact(text) !== text;
  const exposed = findInJson({ image, resources, spec }, isSecret);
  if (exposed) {
    throw new PermanentError(
      `${exposed.path} holds a secret, which anyone who can read the Job would see. Pass it in "env" or "args".`,
    );
  }

  const values: Record<string, string> = {};
  const env = new Map<string, object>([["PYTHONUNBUFFERED", { value: "1" }]]);
  const { containers = [], ...pod } = spec.template?.spec ?? {};
  const main = containers.find((container) => container.name === MAIN);
  const fromSecret = (key: string): unknown => env.set(key, { valueFrom: { secretKeyRef: { name, key } } });
  for (const variable of main?.env ?? []) env.set(variable.name, variable);
  // All of `env`, since a secret may be too short to recognise.
  for (const [key, value] of Object.entries(context.env)) {
    refuseUnpassable(`env.${key}`, `${key}=${value}`);
    values[key] = value;
    fromSecret(key);
  }
  for (const [key, value] of Object.entries(runVariables(context, OUTPUT_FILE)))
    env.set(key, { value: unexpanded(value) });
  const passed = (kind: string, words: KubernetesSettings["args"]): string[] | undefined =>
    words?.map(asText).map((word, index) => {
      refuseUnpassable("An argument", word);
      const key = `SIGNALBOX_${kind}_${index}`;
      values[key] = word;
      if (!isSecret(word)) return unexpanded(word);
      fromSecret(key);
      return `$(${key})`;
    });
  const words = { command: passed("COMMAND", command), args: passed("ARG", args) };

  const labels = {
    "app.kubernetes.io/managed-by": "signalbox",
    "signalbox/pipeline": slug(context.run.pipeline, 63),
    "signalbox/task": slug(context.task, 63),
    "signalbox/run": String(context.run.id),
  };
  const own = { ...main, name: MAIN, image, ...words, resources };
  const job = {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name, labels, annotations: { "signalbox/key": context.key } },
    spec: {
      activeDeadlineSeconds: spec.activeDeadlineSeconds,
      suspend: true,
      // A second pod would be a retry that nobody asked for.
      backoffLimit: 0,
      // The Job then records an eviction, whose pod may be gone before the next check.
      podFailurePolicy: {
        rules: [{ action: "FailJob", onPodConditions: [{ type: "DisruptionTarget", status: "True" }] }],
      },
      ttlSecondsAfterFinished: KEPT_UNREAD / SECOND,
      template: {
        metadata: { ...spec.template?.metadata, labels: { ...spec.template?.metadata?.labels, ...labels } },
        spec: {
          ...pod,
          restartPolicy: "Never",
          containers: [
            { ...own, env: [...env].map(([key, source]) => ({ name: key, ...source })) },
            ...containers.filter((container) => container !== main),
          ],
        },
      },
    },
  };
  return { job, values };
}
