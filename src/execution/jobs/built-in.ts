import { airflowJob } from "./airflow/airflow.ts";
import { approvalJob } from "./approval.ts";
import { lambdaJob } from "./aws/lambda.ts";
import { emailJob } from "./email.ts";
import { emrJob } from "./emr/emr.ts";
import { eventJob } from "./event.ts";
import { httpJob } from "./http/http.ts";
import type { JobType } from "../../definitions/job-type.ts";
import { oozieJob } from "./oozie/oozie.ts";
import { pythonJob } from "./python.ts";
import { scriptJob } from "./script.ts";
import { sqlJob } from "./sql/sql.ts";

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
  approvalJob,
  eventJob,
];
