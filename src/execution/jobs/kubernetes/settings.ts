import { z } from "zod";
import { connectionName, connectionText, type Resolved } from "../../../definitions/connections.ts";
import { positiveDuration } from "../../../definitions/schemas/fields.ts";

/** The container that does the task's work. */
export const MAIN = "main";

export const kubernetesConnection = z
  .strictObject({
    type: z.literal("kubernetes"),
    namespace: z
      .string()
      .regex(/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/, "A namespace has lower-case letters, digits and dashes"),
    kubeconfig: connectionText
      // Every project can use the connection, and each runs in a folder of its own.
      .refine(
        (given) => typeof given !== "string" || /^~?\//.test(given),
        "Give a path that starts with / or ~/, or write { file: path } or { env: NAME }",
      )
      .optional()
      .describe(
        "A kubeconfig's path, or a secret with its text. By default, the cluster that the worker is in",
      ),
    context: z.string().min(1).optional().describe("By default, the kubeconfig's current context"),
  })
  .refine(({ kubeconfig, context }) => kubeconfig || !context, "A context needs a kubeconfig");

export type KubernetesConnection = Resolved<z.infer<typeof kubernetesConnection>>;

const setBySignalbox = (advice: string): z.ZodOptional<z.ZodNever> => z.never({ error: advice }).optional();

const quantities = z.record(
  z.string(),
  z.union([
    z.number().nonnegative(),
    z
      .string()
      .regex(/^(\d+\.?\d*|\.\d+)([KMGTPE]i|[mkMGTPE]|[eE]\d+)?$|\{\{/, "Write an amount like 500m, 2 or 4Gi"),
  ]),
);

const container = z
  .looseObject({ name: z.string(), env: z.array(z.looseObject({ name: z.string() })).optional() })
  .refine(
    (given) =>
      given.name !== MAIN ||
      !["image", "command", "args", "resources", "terminationMessagePath"].some((key) => key in given),
    `The image, command, args and resources of "${MAIN}" go beside "spec", and its termination message is the output`,
  );

const texts = z.record(z.string(), z.string()).optional();

const spec = z.strictObject(
  {
    activeDeadlineSeconds: z.int().positive().optional(),
    template: z
      .strictObject({
        metadata: z.strictObject({ labels: texts, annotations: texts }).optional(),
        spec: z
          .looseObject({
            containers: z.array(container).optional(),
            restartPolicy: setBySignalbox('Leave this out, and give the task "retries"'),
          })
          .optional(),
      })
      .optional(),
    backoffLimit: setBySignalbox('Give the task "retries" instead'),
    parallelism: setBySignalbox('Give the task "forEach" instead'),
    completions: setBySignalbox('Give the task "forEach" instead'),
  },
  "This is a Job's spec, with activeDeadlineSeconds and template. A pod's settings go under template.spec",
);

/** The word after a shell's or Python's -c is a program, so a value that is put into it could become a command. */
function templatesAScript(words: unknown[]): boolean {
  const shell = words.findIndex((one) => /^(.*\/)?((ba|da|a|k|z)?sh|python[\d.]*)$/.test(String(one)));
  const rest = words.slice(shell + 1).map(String);
  const flag = rest.findIndex((one) => /^-[a-z]*c[a-z]*$/.test(one));
  // After a script's or a module's name, a -c is that program's own.
  const isOption = (one: string): boolean => /^[-+]|^(pipefail|errexit|nounset)$/.test(one);
  return shell >= 0 && flag >= 0 && rest.slice(0, flag).every(isOption) && !!rest[flag + 1]?.includes("{{");
}

const word = z
  .json()
  .refine(
    (given) => typeof given !== "object" || !connectionText.safeParse(given).success,
    'A secret is read only in the task\'s "env". Give it there',
  );
const words = z.array(word, 'Give a list of words, such as [python, "-m", load]');

export const kubernetesSettings = z
  .strictObject({
    connection: connectionName,
    image: z.string().regex(/^\S(.*\S)?$/, "Name an image, such as python:3.12"),
    command: words.optional().describe("In place of the image's ENTRYPOINT"),
    args: words.optional().describe("In place of the image's CMD"),
    resources: z.strictObject({ requests: quantities.optional(), limits: quantities.optional() }).optional(),
    spec: spec.optional().describe(`More of the Job's spec. The task's container is called "${MAIN}"`),
    startTimeout: positiveDuration
      .optional()
      .describe("How long the pod may be kept from starting: by default 30m for room, and 2m for a fault"),
  })
  .refine(
    ({ command = [], args = [] }) => !templatesAScript([...command, ...args]),
    'The script after -c takes no templates, since a value could then run as code. Pass it in "env"',
  );

export type KubernetesSettings = z.infer<typeof kubernetesSettings>;
