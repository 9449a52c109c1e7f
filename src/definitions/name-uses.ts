import { channelKey, type NameUse, personKey, ROLE_KEYS, SLACK_ID } from "../model/slack-names.ts";
import type { JobTypes } from "./compile/compile-job.ts";
import { mappingOf, valueAt } from "./shared/merge.ts";
import { isMapping, type Path } from "./source.ts";

// Where a project names people and channels. This reads what was written, since only that has lines.

type Found = { name: string; path: Path };

/** Each item of a list, or the one that stands alone. */
function itemsAt(document: unknown, path: Path): [unknown, Path][] {
  const value = valueAt(document, path);
  if (value === undefined || value === null) return [];
  return Array.isArray(value) ? value.map((item, index) => [item, [...path, index]]) : [[value, path]];
}

function namesAt(document: unknown, path: Path, kind: "people" | "channel"): Found[] {
  return itemsAt(document, path).flatMap(([item, at]) => {
    if (typeof item !== "string" || item.includes("{{")) return [];
    // An id with no digit is rare, and may be a long first name in capitals.
    const doubtful = SLACK_ID.test(item) && !/\d/.test(item) ? item : undefined;
    const name = kind === "channel" ? channelKey(item) : (personKey(item) ?? doubtful);
    return name ? { name, path: at } : [];
  });
}

function namesInRouting(document: unknown, path: Path): Found[] {
  return [
    ...namesAt(document, [...path, "channel"], "channel"),
    ...itemsAt(document, [...path, "escalate"]).flatMap(([, step]) =>
      namesAt(document, [...step, "to"], "people"),
    ),
  ];
}

function namesInTask(document: unknown, path: Path, jobTypes: JobTypes): Found[] {
  const inJobs = Object.keys(mappingOf(valueAt(document, path))).flatMap((job) =>
    Object.entries(jobTypes.get(job)?.slackNames ?? {}).flatMap(([key, kind]) =>
      namesAt(document, [...path, job, key], kind),
    ),
  );
  return [...namesInOwnKeys(document, path), ...inJobs];
}

function namesInOwnKeys(document: unknown, path: Path): Found[] {
  return [
    ...namesAt(document, [...path, "owners"], "people"),
    ...namesInRouting(document, [...path, "alerts"]),
    ...namesAt(document, [...path, "progress"], "channel"),
  ];
}

export function namesInPipeline(spec: unknown, jobTypes: JobTypes): Found[] {
  const tasks = Object.keys(mappingOf(valueAt(spec, ["tasks"])));
  return [
    ...namesInOwnKeys(spec, []),
    ...tasks.flatMap((task) => namesInTask(spec, ["tasks", task], jobTypes)),
  ];
}

export function namesInSettings(settings: unknown, jobTypes: JobTypes): Found[] {
  const keysOf = (key: string): string[] => Object.keys(mappingOf(valueAt(settings, [key])));
  if (!isMapping(settings)) return [];
  return [
    ...ROLE_KEYS.flatMap((role) => namesAt(settings, [role], "people")),
    ...keysOf("channels").flatMap((key) => namesAt(settings, ["channels", key], "channel")),
    ...keysOf("teams").flatMap((team) => [
      ...namesAt(settings, ["teams", team, "owners"], "people"),
      ...namesInRouting(settings, ["teams", team]),
    ]),
    ...namesInOwnKeys(settings, ["defaults"]),
    ...namesInTask(settings, ["defaults", "tasks"], jobTypes),
  ];
}

export function located(found: Found[], file: string, lineOf: (path: Path) => number): NameUse[] {
  return found.map(({ name, path }) => ({ name, file, line: lineOf(path) }));
}
