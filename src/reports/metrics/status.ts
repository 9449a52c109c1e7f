/** The status with which Datadog refused a call; undefined if it never answered. */
export function statusOf(error: unknown): number | undefined {
  const { code } = error as { code?: unknown };
  return typeof code === "number" && code >= 100 ? code : undefined;
}
