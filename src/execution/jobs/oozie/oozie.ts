import { z } from "zod";
import { asText, connectionName } from "../../../definitions/connections.ts";
import type { JobContext, JobOutcome, JobType } from "../../../definitions/job-type.ts";
import { describeWindow, observedWindow, underway, untilAnswered, observe } from "../remote/tracking.ts";
import {
  type WorkflowAction,
  OozieClient,
  type OozieConnection,
  oozieConnection,
  type Workflow,
} from "./client.ts";
import { findObserved } from "./observed.ts";
import { mapValues } from "../../../model/group-by.ts";

/** Why Oozie would not hand this text to the workflow as it is. */
function alterationOf(text: string): string | undefined {
  if (text.includes("${"))
    return 'Oozie would expand the "${" in this. A reference you mean belongs under "expanded"';
  if (/^[ \t\r\n]|[ \t\r\n]$/.test(text)) return "Oozie would trim the white space around this";
  if (/[^\t\n\r -\uFFFD]/.test(text)) return "This holds a control character, which Oozie's XML cannot carry";
  return undefined;
}

const unaltered = z.json().superRefine((value, check) => {
  const message = alterationOf(asText(value));
  if (message) check.addIssue({ code: "custom", message });
});

const schema = z
  .strictObject({
    connection: connectionName,
    path: z.string().min(1).optional().describe("The workflow's folder in HDFS"),
    properties: z.record(z.string(), unaltered).optional(),
    expanded: z
      .record(z.string(), z.string())
      .optional()
      .describe("Properties with ${references}; never templated"),
    observe,
    name: z
      .string()
      .regex(/^[^;=]+$/, "Oozie cannot search for a name with ; or =")
      .optional()
      .describe("Observe the workflow of this name that belongs to this run's period"),
    id: z.string().optional().describe("Observe this workflow"),
  })
  .refine(
    (task) => task.observe || (task.path && !task.name && !task.id),
    "Give a path, or observe a name or id",
  )
  .refine(
    (task) => !task.observe || (!task.path && !task.name !== !task.id),
    "Observe either a name or an id",
  );

export type OozieSettings = z.infer<typeof schema>;
type Context = JobContext<OozieSettings>;
/** Null while an observed workflow has yet to appear. */
type Handle = { id: string | null };

const OPEN: (Workflow["status"] | undefined)[] = ["PREP", "RUNNING", "SUSPENDED"];

async function clientOf(context: Context): Promise<OozieClient> {
  return new OozieClient((await context.connection(context.settings.connection)) as OozieConnection);
}

function externalId(context: Context): string {
  return `signalbox-${context.key}`;
}

function chosenId(context: Context): string | undefined {
  const chosen = context.checkpoint.value as { key: string; id: string } | null | undefined;
  return chosen?.key === context.key ? chosen.id : undefined;
}

/** The workflow has no error of its own. Its `kill` node, if it reached one, only repeats the action's. */
function explain(status: string, actions: WorkflowAction[]): string {
  const culprit =
    actions.findLast((action) => ["ERROR", "FAILED"].includes(action.status)) ??
    actions.findLast((action) => action.errorMessage);
  if (!culprit) return `The Oozie workflow ended ${status} with no failed action: someone may have killed it`;
  const cause = [culprit.errorCode, culprit.errorMessage].filter(Boolean).join(": ") || culprit.status;
  const details = culprit.consoleUrl?.startsWith("http") ? `\nIts own log: ${culprit.consoleUrl}` : "";
  return `Oozie action ${culprit.name} failed: ${cause}${details}`;
}

async function track(client: OozieClient, id: string, context: Context): Promise<JobOutcome<Handle>> {
  const link = client.linkTo(id);
  const status = await client.statusOf(id);
  if (!status) return { state: "failed", error: `Oozie has no job ${id}` };
  if (status === "SUCCEEDED") return { state: "succeeded", output: { id }, link };
  if (!OPEN.includes(status))
    return { state: "failed", error: explain(status, await client.actionsOf(id)), link };
  if (status === "PREP" && !context.settings.observe) await client.act(id, "start");
  const detail = status === "SUSPENDED" ? `someone to resume ${id} in Oozie` : `Oozie workflow ${id}`;
  return underway(context, { id }, { detail, link });
}

async function watch(client: OozieClient, context: Context): Promise<JobOutcome<Handle>> {
  const { id, name } = context.settings;
  if (id) return track(client, id, context);
  const window = observedWindow(context);
  const found = await findObserved(client, name!, window);
  if (found && "id" in found) return track(client, found.id, context);
  if (found) {
    const { id: action, status } = found.neverRan;
    const error = `The Oozie coordinator action ${action} ended ${status} without starting ${name}`;
    return { state: "failed", error, link: client.linkTo(action.split("@")[0]!) };
  }
  return underway(context, { id: null }, { detail: `Oozie to run ${name} ${describeWindow(window)}` });
}

function submit(client: OozieClient, context: Context): Promise<string> {
  const { path = "", properties = {}, expanded } = context.settings;
  return client.submit({
    ...expanded,
    ...mapValues(properties, asText),
    "oozie.wf.application.path": path,
    "oozie.wf.external.id": externalId(context),
  });
}

async function poll({ id }: Handle, context: Context): Promise<JobOutcome<Handle>> {
  const client = await clientOf(context);
  return id === null ? watch(client, context) : track(client, id, context);
}

export const oozieJob: JobType<OozieSettings, Handle> = {
  name: "oozie",
  schema,
  literal: ["connection", "path", "expanded"],
  connections: { oozie: oozieConnection },
  adopts: true,
  async start(context) {
    const client = await clientOf(context);
    if (context.settings.observe) return watch(client, context);
    const chosen = chosenId(context);
    if (chosen) return untilAnswered(track(client, chosen, context));
    const look = client.idOf(externalId(context));
    const id = (await (context.resumed ? untilAnswered(look) : look)) ?? (await submit(client, context));
    // Oozie may hold two with our key. Only one is stored, by the worker with the lease, and only that one is started.
    await context.checkpoint.save({ key: context.key, id });
    context.log(`Submitted ${id}`);
    return track(client, id, context);
  },
  check: (handle, context) => untilAnswered(poll(handle, context)),
  async cancel(handle, context) {
    if (context.settings.observe) return "stopped";
    const client = await clientOf(context);
    const id = handle?.id ?? chosenId(context) ?? (await client.idOf(externalId(context)));
    if (!id || !OPEN.includes(await client.statusOf(id))) return "stopped";
    await client.act(id, "kill");
    return OPEN.includes(await client.statusOf(id)) ? "stopping" : "stopped";
  },
  nameOf: ({ id }) => `Oozie workflow ${id}`,
  async probe(connection) {
    const { total } = await new OozieClient(connection as OozieConnection).list("status=RUNNING");
    return `Oozie, ${total} workflows running`;
  },
};
