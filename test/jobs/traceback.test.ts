import { expect, test } from "vitest";
import { tracebackIn } from "../../src/execution/jobs/process/failure.ts";

test("a traceback in an alert has no carets, and names a library's file from its package", () => {
  const printed = [
    "Traceback (most recent call last):",
    '  File "/srv/app/.venv/lib/python3.13/site-packages/django/db/utils.py", line 91, in __exit__',
    "    return ~mask ^ bits",
    "           ~~~~~~^~~~~~",
    "TypeError: no mask",
  ];
  expect(tracebackIn(printed)!.split("\n").slice(2)).toEqual([
    '  File "django/db/utils.py", line 91, in __exit__',
    "    return ~mask ^ bits",
    "TypeError: no mask",
  ]);
});
