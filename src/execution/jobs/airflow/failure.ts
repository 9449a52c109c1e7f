import { tracebackIn } from "../process/failure.ts";
import type { AirflowClient } from "./client.ts";
import { tryParseJson } from "../../../model/json.ts";

interface TaskInstance {
  task_id: string;
  try_number: number;
  map_index?: number;
}

interface LogEntry {
  event?: string;
  timestamp?: string;
  error_detail?: { exc_type: string; exc_value: string }[];
}

interface TaskLog {
  lines: string[];
  cause: string | undefined;
}

const TASKS_NAMED = 5;

function readEntries(text: string): TaskLog {
  const entries = text.split("\n").flatMap((line) => tryParseJson<LogEntry>(line) ?? []);
  const exception = entries.findLast((entry) => entry.error_detail?.length)?.error_detail?.[0];
  return {
    lines: entries.filter((entry) => entry.timestamp).map((entry) => `${entry.timestamp} ${entry.event}`),
    cause: exception && `${exception.exc_type}: ${exception.exc_value}`,
  };
}

function readText(text: string): TaskLog {
  const lines = text.split("\n").filter(Boolean);
  return { lines, cause: tracebackIn(lines)?.split("\n")[0] };
}

async function readLog(client: AirflowClient, run: string, task: TaskInstance): Promise<TaskLog> {
  const query = `full_content=true&map_index=${task.map_index ?? -1}`;
  const path = `${run}/taskInstances/${encodeURIComponent(task.task_id)}/logs/${task.try_number}?${query}`;
  const [accept, read] =
    client.version === 3 ? ["application/x-ndjson", readEntries] : ["text/plain", readText];
  // The failure must be reported even if its log is lost or may not be read.
  const reply = await client.send("GET", path, undefined, accept).catch(() => undefined);
  return read(reply?.ok ? reply.text : "");
}

/** Names the failed task and its error, and copies its log into ours. */
export async function explainFailure(
  client: AirflowClient,
  run: string,
  log: (line: string) => void,
): Promise<string> {
  const reply = await client.send("GET", `${run}/taskInstances?state=failed`);
  const failed = tryParseJson<{ task_instances?: TaskInstance[]; total_entries: number }>(reply.text);
  const [first, ...others] = failed?.task_instances ?? [];
  if (!failed || !first)
    return "The Airflow run failed with no failed task: it timed out or was marked failed";
  const { lines, cause = "its log names no exception" } = await readLog(client, run, first);
  for (const line of lines) log(line);
  const names = [...new Set(others.map((task) => task.task_id))].slice(0, TASKS_NAMED).join(", ");
  const rest = others.length > 0 ? `\n${failed.total_entries - 1} more failed, among them ${names}` : "";
  return `Airflow task ${first.task_id} failed: ${cause}${rest}`;
}
