// What other schedulers call things: Airflow, Dagster, Prefect, Oozie, Argo and GitHub Actions.

/** Their keys, and then what to write here. */
const PEER_KEYS: Record<string, string> = {
  trigger_rule:
    'give a task "if: always" or "if: failure". A join already runs if nothing failed and something succeeded',
  "depends_on_past wait_for_downstream":
    'give the pipeline "after: [{ pipeline: <its own name>, offset: -1 }]"',
  "expand expand_kwargs map matrix strategy withItems withParam withSequence dynamic_out":
    'give a task "forEach", with a list or a template',
  "depends_on depends dependencies deps upstream set_upstream upstream_tasks wait_for requires ins":
    'a task "needs" other tasks, and a pipeline comes "after" other pipelines',
  "downstream set_downstream ok": 'give the later task "needs"',
  "external_dag_id external_task_id execution_delta input-events datasets inlets workflow_run":
    'give the pipeline "after", such as [{ pipeline: ingest, task: load }]',
  "schedule_interval cron cron_schedule schedules timetable frequency interval rrule":
    'give the pipeline a "schedule", such as "0 6 * * *"',
  failed_states: 'put "onFailure: fail" beside the parent in "after"',
  end_date: 'give the pipeline an "end"',
  start_date: 'give the pipeline a "start"',
  "execution_timezone tz": 'give the pipeline a "timezone"',
  "dag_id job_name flow_name": 'give the pipeline a "name"',
  "task_id id": 'a task\'s name is its key under "tasks"',
  "jobs steps ops actions templates dag": 'a pipeline has "tasks", a mapping of names to tasks',
  default_args: 'give the pipeline "defaults"',
  "bash_command run command cmd shell": 'give a task a "script"',
  python_callable: 'give a task "python: { call: module:function }"',
  "op_args op_kwargs": 'put "args" under "python"',
  "parameters arguments run_config config_schema workflow_dispatch": 'give the pipeline "params"',
  "xcom_push do_xcom_push xcom_pull outputs":
    "a task's output is kept, and read as {{ tasks.<name>.output }}",
  "execution_timeout dagrun_timeout timeout_seconds timeout-minutes activeDeadlineSeconds max_runtime":
    'give a task or the pipeline a "timeout", such as 30m',
  "retry max_retries retry_policy retryStrategy retry-max": 'give a task "retries" and "retryDelay"',
  "retry_delay_seconds retry-interval retry_exponential_backoff backoff":
    'give a task a "retryDelay", such as 1m. It doubles at each retry, up to "maxRetryDelay", unless "retryBackoff" is linear or fixed',
  "jitter retry_jitter_factor": 'give a task "retryJitter": some, none or full',
  "task_group expand_group": 'give the first step "forEach", and each later one "follows"',
  "MAILTO mail_output": 'give the pipeline "alerts: { email }", and a task "onPrint: warn"',
  "run_as_user run_as runAsUser": 'put "user" under "script"',
  "run_key run_request trigger_dag_id": 'give a task "emit: { event, id }", and the pipeline to start "on"',
  "update_cursor watermark": 'give the pipeline a "cursor", which names the task whose output is kept',
  "max_active_tis_per_dag task_concurrency max_active_tasks max-parallel parallelism":
    'give a task "concurrency", or several tasks one "pool"',
  "concurrencyPolicy concurrency_limit max_concurrent_runs":
    'give the pipeline "maxActiveRuns", and "onOverlap: skip" to skip a slot rather than have it wait',
  "synchronization semaphore mutex": 'give a task a "pool"',
  priority_weight: 'give the pipeline a "priority"',
  "runs-on work_pool work_queue work_queue_name nodeSelector": 'give a task a "queue"',
  "continue-on-error continueOn allow_failure": 'give a task "onFailure: warn"',
  "poke_interval mode deferrable sensor done-flag":
    'use a "wait" task, such as "wait: { script: test -e done, every: 5m }"',
  soft_fail: 'put "onTimeout: skip" under "wait"',
  "sleep suspend": 'use a "wait" task, such as "wait: 10m"',
  "condition branch decision skip_if run_if short_circuit": 'give a task "when", with a template',
  "teardown as_teardown setups onExit finally": 'give a task "cleansUp", or "if: always"',
  "on_retry_callback email_on_retry": 'give a task "onRetry: warn"',
  "on_failure_callback on_success_callback email_on_failure":
    'give the pipeline "owners" and "alerts", or a task "if: failure"',
  "sla_miss_callback deadline freshness_policy": 'give a task or the pipeline an "sla"',
  partitions_def: 'give the pipeline a "period" for time, or "partitions" for keys',
  "doc_md doc": 'give the pipeline a "description" or a "runbook"',
  conn_id: 'put "connection" under the job, such as "sql"',
};

/** The names in Airflow's templates, and then what to write here. */
const PEER_TEMPLATE_NAMES: Record<string, string> = {
  "ds ds_nodash":
    'write "date" for the day that the run is scheduled on, or "previousRun.date" for the earlier day that Airflow 2 gives as "ds"',
  "ts ts_nodash logical_date execution_date":
    'write "slot" for the time that the run is scheduled for, or "previousRun.slot" for Airflow 2\'s logical date',
  "data_interval_start data_interval_end":
    'the time since the run before is from "previousRun.slot" to "slot"',
  "prev_ds prev_execution_date": 'the run before is "previousRun", with "date" and "slot"',
  "macros yesterday_ds tomorrow_ds": 'move a date with a filter, as in {{ date | add: "-7d" }}',
  "ti task_instance": 'a task\'s output is "tasks.<name>.output"',
  dag_run: 'a run\'s parameters are "params.<name>"',
  run_id: 'a run\'s number is "run.id"',
  var: 'a variable is "vars.<name>"',
};

const fold = (key: string): string => key.toLowerCase().replace(/[-_]/g, "");

function hintsFrom(table: Record<string, string>): (word: string) => string {
  const ours = new Map(
    Object.entries(table).flatMap(([words, advice]) => words.split(" ").map((word) => [fold(word), advice])),
  );
  return (word) => (ours.has(fold(word)) ? ` In Signalbox, ${ours.get(fold(word))}.` : "");
}

/** A sentence to follow "Unknown key", or nothing. */
export const peerHint = hintsFrom(PEER_KEYS);

/** A sentence to follow a template's mistake, by the name that it starts with, or nothing. */
export const peerTemplateHint = hintsFrom(PEER_TEMPLATE_NAMES);
