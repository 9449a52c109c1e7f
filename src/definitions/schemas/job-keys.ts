import type { AirflowSettings } from "../../execution/jobs/airflow/airflow.ts";
import type { ApprovalSettings } from "../../execution/jobs/approval/approval.ts";
import type { LambdaSettings } from "../../execution/jobs/aws/lambda.ts";
import type { EmailSettings } from "../../execution/jobs/email.ts";
import type { EmrSettings } from "../../execution/jobs/emr/settings.ts";
import type { HttpSettings } from "../../execution/jobs/http/settings.ts";
import type { OozieSettings } from "../../execution/jobs/oozie/oozie.ts";
import type { PythonSettings } from "../../execution/jobs/python.ts";
import type { ScriptSettings } from "../../execution/jobs/script.ts";
import type { SqlSettings } from "../../execution/jobs/sql/sql.ts";

/** Settings as they are written: defaults left out, and text (a duration, a template) in place of any value. */
type Written<Settings> = Settings extends readonly (infer Item)[]
  ? readonly Written<Item>[] | string
  : Settings extends object
    ? { [Key in keyof Settings]?: Written<Settings[Key]> } | string
    : Settings | string;

/** The job keys of a task in TypeScript. A project that defines its own type can add it by declaration merging. */
export interface Jobs {
  script: Written<ScriptSettings>;
  python: Written<PythonSettings>;
  sql: Written<SqlSettings>;
  http: Written<HttpSettings>;
  email: Written<EmailSettings>;
  airflow: Written<AirflowSettings>;
  oozie: Written<OozieSettings>;
  lambda: Written<LambdaSettings>;
  emr: Written<EmrSettings>;
  approval: Written<ApprovalSettings>;
  event: string | { name: string };
}
