import { XMLParser, XMLValidator } from "fast-xml-parser";
import { type Answer, type Call, type RemoteJob, StandIn } from "./stand-in.ts";

interface Workflow {
  id: string;
  name: string;
  properties: Record<string, string>;
  createdAt: Date;
  /** Absent while it is in PREP. */
  job?: RemoteJob;
  killed?: boolean;
  parentId?: string;
}

const COORDINATOR = "0000001-270305000000000-oozie-oozi-C";

const parser = new XMLParser({
  parseTagValue: false,
  htmlEntities: true,
  isArray: (name) => name === "property",
});

function error(status: number, code: string, message: string): Answer {
  const headers = {
    "oozie-error-code": code,
    "oozie-error-message": `${code}: ${message}`,
    "content-type": "text/html",
  };
  return { status, headers, body: "<html>Error</html>" };
}

function statusOf({ job, killed }: Workflow): string {
  if (!job) return killed ? "KILLED" : "PREP";
  // A workflow that routes an error to its kill node ends as KILLED too.
  return { running: "RUNNING", succeeded: "SUCCEEDED", failed: "KILLED", stopped: "KILLED" }[job.state];
}

/** Oozie's web services API, version 2. Like Oozie, it never recognises a repeated submission. */
export class OozieStandIn extends StandIn {
  readonly workflows = new Map<string, Workflow>();
  /** Have `nextStartReply` strike the submission, and not the start that follows it. */
  faultOnSubmit = false;
  safeMode = false;
  hdfsIsAway = false;
  /** The actions of its one coordinator. */
  readonly actions: { id: string; nominalTime: string; status: string; externalId: string | null }[] = [];

  get connection(): object {
    return {
      type: "oozie",
      url: `${this.url}/oozie`,
      username: "etl",
      properties: { nameNode: "hdfs://cluster" },
    };
  }

  /** A coordinator's action, whose workflow is created once its input is there. Without `at`, that never came. */
  coordinate(name: string, nominal: string, at?: string): RemoteJob | undefined {
    const id = `${COORDINATOR}@${this.actions.length + 1}`;
    const job = at ? this.schedule(name, at) : undefined;
    if (job) this.workflows.get(job.id)!.parentId = id;
    const nominalTime = new Date(nominal).toUTCString();
    this.actions.push({ id, nominalTime, status: job ? "RUNNING" : "TIMEDOUT", externalId: job?.id ?? null });
    return job;
  }

  /** A workflow that something else submits. */
  schedule(name: string, at: string): RemoteJob {
    const workflow = this.#add(name, {}, new Date(at));
    return (workflow.job = this.begin(undefined, workflow.id, workflow.id, {}));
  }

  protected answer(call: Call): Answer {
    const [, , version, noun, id] = call.path.split("/");
    if (version !== "v2" || !call.query.get("user.name")) return this.refuse(call.path, { status: 404 });
    if (this.safeMode && call.method !== "GET") return error(503, "E0002", "System is in SAFEMODE");
    if (noun === "jobs") return call.method === "POST" ? this.#submit(call) : this.#search(call.query);
    if (id === COORDINATOR) {
      const [, from, to] = /^nominaltime>=(.{16}Z);nominaltime<=(.{16}Z)$/.exec(call.query.get("filter")!)!;
      const isAsked = (time: Date) => time >= new Date(from!) && time <= new Date(to!);
      return { body: { actions: this.actions.filter(({ nominalTime }) => isAsked(new Date(nominalTime))) } };
    }
    const workflow = this.workflows.get(id!);
    if (!workflow) return error(400, "E0604", `Job does not exist [${id}]`);
    if (call.method === "PUT") return this.#act(call, workflow);
    if (call.query.get("show") === "status") return { body: { status: statusOf(workflow) } };
    return { body: this.#describe(workflow) };
  }

  #add(name: string, properties: Workflow["properties"], createdAt: Date): Workflow {
    const id = `${String(this.workflows.size).padStart(7, "0")}-270305000000000-oozie-oozi-W`;
    return this.workflows.set(id, { id, name, properties, createdAt }).get(id)!;
  }

  #submit(call: Call): Answer {
    if (
      !call.headers["content-type"]?.startsWith("application/xml") ||
      XMLValidator.validate(call.body) !== true
    ) {
      return this.refuse(call.body, error(400, "E0300", "Invalid content"));
    }
    if (this.hdfsIsAway) return error(400, "E0307", "Runtime error [Call to namenode:8020 failed]");
    if (call.query.has("action")) return this.refuse("started as it was submitted", { status: 400 });
    const listed: { name: string; value: string }[] = parser.parse(call.body.replace(/\r\n?/g, "\n"))
      .configuration.property;
    const written = Object.fromEntries(listed.map(({ name, value }) => [name, value.trim()]));
    const expand = (value: string): string =>
      value.replace(/\$\{(.+?)\}/g, (whole, name) => written[name] ?? whole);
    const properties = Object.fromEntries(
      Object.entries(written).map(([name, value]) => [name, expand(value)]),
    );
    const path = properties["oozie.wf.application.path"];
    if (!path?.startsWith("hdfs://")) return error(401, "E0504", `App directory [${path}] does not exist`);
    if (this.faultOnSubmit) this.befall(call);
    return { status: 201, body: { id: this.#add(path.split("/").at(-1)!, properties, this.clock.now()).id } };
  }

  #search(query: URLSearchParams): Answer {
    const all = [...this.workflows.values()].reverse();
    const externalId = query.get("external-id");
    if (externalId) {
      return {
        body: {
          id: all.find(({ properties }) => properties["oozie.wf.external.id"] === externalId)?.id ?? "",
        },
      };
    }
    const filter = Object.fromEntries((query.get("filter") ?? "").split(";").map((pair) => pair.split("=")));
    const { name, status, startCreatedTime: from, endCreatedTime: to, ...unknown } = filter;
    const times = [from, to].filter(Boolean);
    if (Object.keys(unknown).length > 0 || times.some((time) => !/^[\d-]{10}T\d\d:\d\dZ$/.test(time))) {
      return this.refuse(query.get("filter")!, error(400, "E0420", "Invalid jobs filter"));
    }
    const workflows = all
      .filter((one) => (name ?? one.name) === one.name && (status ?? statusOf(one)) === statusOf(one))
      .filter(({ createdAt }) => !(createdAt < new Date(from)) && !(createdAt > new Date(to)))
      .map((workflow) => ({ ...this.#describe(workflow), actions: [] }));
    return { body: { total: workflows.length, workflows } };
  }

  #act(call: Call, workflow: Workflow): Answer {
    const status = statusOf(workflow);
    if (call.query.get("action") === "kill") {
      workflow.killed = true;
      if (workflow.job) this.end(workflow.job, { state: "stopped" });
    } else if (status === "RUNNING") {
      return error(400, "E0801", "Workflow already running");
    } else if (status === "PREP") {
      workflow.job = this.begin(
        call,
        workflow.id,
        workflow.properties["oozie.wf.external.id"]!,
        workflow.properties,
      );
    }
    return { body: "" };
  }

  #describe(workflow: Workflow): object {
    const errorMessage = workflow.job?.error;
    const failed = [
      { name: "load", type: "hive", status: "ERROR", errorCode: "JA018", errorMessage, consoleUrl: null },
      {
        name: "fail",
        type: ":KILL:",
        status: "OK",
        errorCode: "E0729",
        errorMessage: "Workflow failed",
        consoleUrl: null,
      },
    ];
    return {
      id: workflow.id,
      parentId: workflow.parentId ?? null,
      appName: workflow.name,
      status: statusOf(workflow),
      createdTime: workflow.createdAt.toUTCString(),
      actions: errorMessage ? failed : [],
    };
  }
}
