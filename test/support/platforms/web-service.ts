import { type Answer, type Call, StandIn } from "./stand-in.ts";

/**
 * A job service of the usual kind, which ignores idempotency keys. `POST /jobs` answers 202 with a job to poll and
 * delete, and `POST /run` answers when the job is done. Anything else is up to `other`.
 */
export class WebServiceStandIn extends StandIn {
  other: (call: Call) => Answer = () => ({ body: { ok: true } });

  get connection(): object {
    return { type: "http", url: this.url, token: "service-token" };
  }

  protected async answer(call: Call): Promise<Answer> {
    const [, noun, id] = call.path.split("/");
    if (noun !== "jobs" && noun !== "run") return this.other(call);
    if (call.headers.authorization !== "Bearer service-token") return { status: 401 };
    if (call.method !== "POST") {
      const job = this.jobs[Number(id)];
      if (!job) return { status: 404 };
      if (call.method === "DELETE") this.end(job, { state: "stopped" });
      return {
        body: {
          status: job.state === "stopped" ? "cancelled" : job.state,
          error: job.error,
          result: job.output,
        },
      };
    }
    const job = this.begin(
      call,
      String(this.jobs.length),
      String(call.headers["idempotency-key"]),
      JSON.parse(call.body),
    );
    if (noun === "jobs")
      return { status: 202, headers: { location: `/jobs/${job.id}` }, body: { id: job.id } };
    await this.untilEnded(job, call);
    return job.state === "failed" ? { status: 500, body: { error: job.error } } : { body: job.output ?? {} };
  }
}
