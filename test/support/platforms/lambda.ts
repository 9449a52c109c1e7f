import { stringifyJson } from "../../../src/model/json.ts";
import { type Answer, type Call, StandIn } from "./stand-in.ts";

export function awsConnectionTo(url: string): object {
  return {
    type: "aws",
    region: "us-east-1",
    endpoint: url,
    accessKeyId: "dummy-id",
    secretAccessKey: "dummy-secret",
  };
}

function error(status: number, type: string, message: string): Answer {
  return { status, headers: { "x-amzn-errortype": type }, body: { message } };
}

/** Lambda's synchronous Invoke, for one function named `report`. */
export class LambdaStandIn extends StandIn {
  /** How many of the next invocations are turned away for want of concurrency. */
  throttles = 0;
  /** Each answers one invocation, which then does not run. */
  readonly refusals: [status: number, type: string][] = [];
  /** As for a function on managed instances. */
  refusesTail = false;

  get connection(): object {
    return awsConnectionTo(this.url);
  }

  protected async answer(call: Call): Promise<Answer> {
    if (call.path.includes("account-settings")) return error(403, "AccessDeniedException", "Not authorized");
    if (call.path !== "/2015-03-31/functions/report/invocations") {
      return error(404, "ResourceNotFoundException", "Function not found");
    }
    if (this.throttles > 0 && this.throttles--)
      return error(429, "TooManyRequestsException", "Rate Exceeded.");
    const refusal = this.refusals.shift();
    if (refusal) return error(...refusal, "It could not be set up");
    if (this.refusesTail && call.headers["x-amz-log-type"] === "Tail") {
      const message = "Tail logs are not supported for functions configured with capacity provider";
      return error(400, "InvalidParameterValueException", message);
    }
    const key = JSON.parse(atob(String(call.headers["x-amz-client-context"]))).custom.signalboxKey;
    const job = this.begin(call, key, key, JSON.parse(call.body));
    await this.untilEnded(job, call);
    const headers = { "x-amz-log-result": btoa(`START RequestId: ${job.id}\nloading\n`) };
    if (job.state !== "failed") return { headers, body: stringifyJson(job.output ?? null) };
    const body = {
      errorType: "OSError",
      errorMessage: job.error,
      stackTrace: ['  File "handler.py", line 3'],
    };
    return { headers: { ...headers, "x-amz-function-error": "Unhandled" }, body };
  }
}
