import type { ZodType } from "zod";
import type { Json, JsonObject } from "../model/json.ts";
import type { Services } from "../services.ts";
import type { TaskContext } from "./task-context.ts";

export type JobOutcome<Handle = Json> =
  | { state: "succeeded"; output?: unknown; link?: string }
  | {
      state: "failed";
      /** The first line is the cause; a traceback may follow. */
      error: string;
      /** Trying again would not help, or would be unsafe. */
      permanent?: boolean;
      /** Such as an exit code, for a job type that wraps this one. */
      code?: number | string | undefined;
      link?: string;
    }
  | {
      /** `running`: the work goes on elsewhere, and counts against pools and limits. `waiting`: for a person or an event, and does not. */
      state: "running" | "waiting";
      /** Stored as it is, so it must hold no secret. */
      handle: Handle;
      /** Milliseconds until the next check. Default: 10 s when running, never when waiting. */
      checkIn?: number;
      /** What it waits for, in words. */
      detail?: string;
      /** `engine.nudge` with this key brings a check at once. */
      wakeOn?: string;
      link?: string;
    };

/** `abandoned`: the work cannot be stopped and may go on, so only an `idempotent` task is retried after it. */
export type StopOutcome = "stopped" | "stopping" | "abandoned";

export interface JobContext<Settings = Json> extends Omit<TaskContext, "settings"> {
  /** The task's job settings, with templates filled in and checked by the type's schema. */
  settings: Settings;
  /** Unique to the attempt, also across a restore, and the same when another worker takes it over. Letters, digits and dashes; at most 64. */
  key: string;
  /** A worker may have begun this attempt before it was lost. */
  resumed: boolean;
  /** When this attempt began. */
  startedAt: Date;
  /** The task's `env`, filled in. */
  env: Record<string, string>;
  projectDir: string;
  idempotent: boolean;
  /** @internal A project's job types run in another process, so the published types leave this out. */
  services: Services;
  /** A named connection with its secret references resolved (and redacted from then on). */
  connection: (name: string) => Promise<JsonObject>;
  /** Masks every secret that the attempt has been given. */
  redact: (text: string) => string;
  /** Adds raw output to the log. Chunks may split lines and secrets. */
  write: (chunk: string) => void;
  /**
   * For a log that is copied a piece at each check. Call it before writing a piece, with the mark that it last gave,
   * and keep the new mark in the handle. A piece whose handle was never stored is dropped, so no line comes twice.
   */
  resumeLog: (mark?: number) => Promise<number>;
}

/** What it takes to use a connection that signs in through another, or through a command. */
export type ConnectionContext = Pick<JobContext, "connection" | "projectDir">;

/**
 * One way to run work. If `start` throws, the attempt fails (for good with a `PermanentError`). If `check` or `cancel`
 * throws, the platform is taken to be unreachable and is asked again later.
 */
export interface JobType<Settings = unknown, Handle = unknown> {
  /** The job key in a task. */
  name: string;
  /** Checks the settings as written, templates and all, and again once they are filled in. */
  schema: ZodType<Settings>;
  /** Keys of the settings that are never templated; `true` for all of them. */
  literal?: string[] | true;
  /** By key of the settings (`""` when they are one text): how a value is escaped when a template puts it into a longer text. */
  escape?: Record<string, (text: string) => string>;
  /** Job types whose settings may stand in this one's, each under its name. They are filled in and checked as their own. */
  wraps?: JobType[];
  /** Keys of the settings that name people or a channel in Slack. Their ids are then in the catalog's `slackIds`. */
  slackNames?: Record<string, "people" | "channel">;
  /** The types of connection that `settings.connection` may name, each with its schema. */
  connections?: Record<string, ZodType>;
  /** Environment variables that it cannot work without. A worker that lacks one leaves the task to another. */
  variables?: string[];
  /**
   * `start` is idempotent by `context.key`: it adopts what an earlier call began. A lost worker then costs no attempt,
   * and a `start` that throws anything but a `PermanentError` is called again for a while with the same key.
   */
  adopts?: boolean;
  start(context: JobContext<Settings>): Promise<JobOutcome<Handle>>;
  check?(handle: Handle, context: JobContext<Settings>): Promise<JobOutcome<Handle>>;
  /**
   * Stops the work. Answer `stopping` until it has really stopped: its places stay held and you are asked again.
   * The handle is undefined when a start may have gone through without us hearing of it.
   */
  cancel?(handle: Handle | undefined, context: JobContext<Settings>): Promise<StopOutcome>;
  /** What may still be running, for when it cannot be stopped: "EMR cluster j-123". */
  nameOf?(handle: Handle, settings: Settings): string | undefined;
  /** For `doctor`: resolves with a line on what was found, or throws what is wrong. */
  probe?(connection: JsonObject, context: ConnectionContext): Promise<string>;
}
