import { airflowJob, type AirflowSettings } from "./airflow/airflow.ts";
import { approvalJob, type ApprovalSettings } from "./approval.ts";
import { lambdaJob, type LambdaSettings } from "./aws/lambda.ts";
import { emailJob, type EmailSettings } from "./email.ts";
import { emitJob, type EmitSettings } from "./emit.ts";
import { emrJob } from "./emr/emr.ts";
import { eventJob } from "./event.ts";
import { heartbeatJob, type HeartbeatSettings } from "./heartbeat.ts";
import { httpJob } from "./http/http.ts";
import type { JobType } from "../../definitions/job-type.ts";
import { kubernetesJob } from "./kubernetes/kubernetes.ts";
import type { KubernetesSettings } from "./kubernetes/settings.ts";
import { oozieJob, type OozieSettings } from "./oozie/oozie.ts";
import { pythonJob, type PythonSettings } from "./python/python.ts";
import { scriptJob, type ScriptSettings } from "./script.ts";
import { sqlJob, type SqlSettings } from "./sql/sql.ts";
import type { EmrSettings } from "./emr/settings.ts";
import type { HttpSettings } from "./http/settings.ts";
import { slackJob, type SlackSettings } from "./slack.ts";
import type { WaitSettings } from "./wait/settings.ts";
import { waitJob } from "./wait/wait.ts";

export const builtInJobTypes: JobType[] = [
  scriptJob,
  pythonJob,
  sqlJob,
  httpJob,
  emailJob,
  airflowJob,
  oozieJob,
  lambdaJob,
  emrJob,
  kubernetesJob,
  approvalJob,
  eventJob,
  emitJob,
  heartbeatJob,
  waitJob,
  slackJob,
];

/** Settings as they are written: defaults left out, and text (a duration, a template) in place of any value. */
type Written<Settings> = Settings extends readonly (infer Item)[]
  ? readonly Written<Item>[] | string
  : Settings extends object
    ? { [Key in keyof Settings]?: Written<Settings[Key]> } | string
    : Settings | string;

// The package exports `Jobs` from here, so that a project sees the keys below.
export type { Jobs } from "../../definitions/typescript-api.ts";

declare module "../../definitions/typescript-api.ts" {
  interface Jobs {
    script: Written<ScriptSettings>;
    python: Written<PythonSettings>;
    sql: Written<SqlSettings>;
    http: Written<HttpSettings>;
    email: Written<EmailSettings>;
    airflow: Written<AirflowSettings>;
    oozie: Written<OozieSettings>;
    lambda: Written<LambdaSettings>;
    emr: Written<EmrSettings>;
    kubernetes: Written<KubernetesSettings>;
    approval: Written<ApprovalSettings>;
    wait: Written<WaitSettings>;
    slack: Written<Omit<SlackSettings, "text">> & { text: string };
    heartbeat: Written<HeartbeatSettings>;
    emit: Written<Omit<EmitSettings, "payload">> & { payload?: unknown };
    event: string | { name: string };
  }
}
