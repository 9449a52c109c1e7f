import type { Clock } from "../../../src/model/clock.ts";
import { AirflowStandIn } from "./airflow.ts";
import { EmrStandIn } from "./emr.ts";
import { LambdaStandIn } from "./lambda.ts";
import { OozieStandIn } from "./oozie.ts";
import type { RemoteJob, StandIn } from "./stand-in.ts";
import { WebServiceStandIn } from "./web-service.ts";

export interface RemoteType {
  /** Also the name of its connection. */
  name: string;
  standIn(clock?: Clock): StandIn;
  /** A task's job, which hands the parameter `text` to the platform. */
  job: object;
  textOf(job: RemoteJob): string;
  /** The platform can say whether a start arrived. */
  findsItsJob: boolean;
  /** The start answers at once, and the job is then checked and stopped with calls of its own. */
  tracked: boolean;
}

const text = "{{ params.text }}";
const inputText = (job: RemoteJob): string => job.input.text;
const steps = [{ name: "load", args: ["spark-submit", text] }];

/** Every way to run a job elsewhere, each with its stand-in. */
export const REMOTE_TYPES: RemoteType[] = [
  ...([3, 2] as const).map((version) => ({
    name: `airflow-${version}`,
    standIn: (clock?: Clock) => new AirflowStandIn(version, clock),
    job: { airflow: { connection: `airflow-${version}`, dag: "nightly", conf: { text } } },
    textOf: inputText,
    findsItsJob: true,
    tracked: true,
  })),
  {
    name: "oozie",
    standIn: (clock) => new OozieStandIn(clock),
    job: { oozie: { connection: "oozie", path: "${nameNode}/apps/nightly", properties: { text } } },
    textOf: inputText,
    findsItsJob: true,
    tracked: true,
  },
  ...Object.entries({
    "emr-cluster": { create: { ReleaseLabel: "emr-7.5.0", Instances: { InstanceCount: 1 } } },
    "emr-step": { cluster: "j-SHARED" },
  }).map(([name, where]) => ({
    name,
    standIn: (clock?: Clock) => new EmrStandIn(clock),
    job: { emr: { connection: name, ...where, steps } },
    textOf: (job: RemoteJob) => job.input[1],
    findsItsJob: true,
    tracked: true,
  })),
  {
    name: "lambda",
    standIn: (clock) => new LambdaStandIn(clock),
    job: { lambda: { connection: "lambda", function: "report", payload: { text } } },
    textOf: inputText,
    findsItsJob: false,
    tracked: false,
  },
  {
    name: "http",
    standIn: (clock) => new WebServiceStandIn(clock),
    job: { http: { connection: "http", url: "/run", json: { text } } },
    textOf: inputText,
    findsItsJob: false,
    tracked: false,
  },
  {
    name: "http-poll",
    standIn: (clock) => new WebServiceStandIn(clock),
    job: { http: { connection: "http-poll", url: "/jobs", json: { text }, poll: true, cancel: {} } },
    textOf: inputText,
    findsItsJob: false,
    tracked: true,
  },
];
