import type { AirflowSettings } from "./airflow/airflow.ts";
import type { ApprovalSettings } from "./approval.ts";
import type { LambdaSettings } from "./aws/lambda.ts";
import type { EmailSettings } from "./email.ts";
import type { EmrSettings } from "./emr/settings.ts";
import type { HttpSettings } from "./http/settings.ts";
import type { OozieSettings } from "./oozie/oozie.ts";
import type { PythonSettings } from "./python.ts";
import type { ScriptSettings } from "./script.ts";
import type { SqlSettings } from "./sql/sql.ts";

/** Settings as they are written: defaults left out, and text (a duration, a template) in place of any value. */
type Written<Settings> = Settings extends readonly (infer Item)[]
  ? readonly Written<Item>[] | string
  : Settings extends object
    ? { [Key in keyof Settings]?: Written<Settings[Key]> } | string
    : Settings | string;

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
    approval: Written<ApprovalSettings>;
    event: string | { name: string };
  }
}
