export interface Finding {
  /** What was checked. */
  check: string;
  /** Only `failed` makes `doctor` exit with 1. `off` is a feature that is not set up. */
  state: "ok" | "off" | "warning" | "failed";
  message: string;
  fix?: string;
}

export function ok(check: string, message: string): Finding {
  return { check, state: "ok", message };
}

export function warning(check: string, message: string, fix: string): Finding {
  return { check, state: "warning", message, fix };
}

export function failed(check: string, message: string, fix: string): Finding {
  return { check, state: "failed", message, fix };
}

export const ANSWER_WITHIN = 5000;
