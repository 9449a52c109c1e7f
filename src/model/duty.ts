export type Role = "slack" | "scheduler" | "worker";

/**
 * A background job written as one pass. It runs when woken (`queue.wake(name)`), at the time it last returned,
 * and every few seconds besides. Passes may overlap across replicas, so claim rows rather than assume you are alone.
 */
export interface Duty {
  name: string;
  role: Exclude<Role, "worker">;
  /** Handles a bounded amount of what is due and returns when more will be: `now` if some is left. */
  pass(now: Date): Promise<Date | undefined>;
  /** The longest real time between passes, in milliseconds. Default 4 s; make it longer where you can, to idle cheaply. */
  every?: number;
}
