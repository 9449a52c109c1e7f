// A rule for oxlint that holds the direction of imports. `.oxlintrc.json` loads it.
import { dirname, relative, resolve } from "node:path";

/** Each layer may import itself and those above it, and nothing else. A path belongs to its longest match. */
const LAYERS = [
  ["src/model/"],
  ["migrations/"],
  ["src/platform/"],
  ["src/definitions/"],
  ["src/scheduler/"],
  ["src/execution/"],
  ["src/alerts/"],
  ["src/reports/"],
  ["src/operations/"],
  ["blocks/"],
  ["commands/"],
  ["src/interfaces/"],
  ["src/markets/", "blocks/markets/", "commands/markets/"],
  ["src/app.ts", "src/built-in.ts", "src/child.ts", "src/services.ts", "src/index.ts", "src/testing.ts"],
  ["sandbox/"],
  ["src/launch/", "src/main.ts"],
];

/** Layers that others enter only by their public module and their tables' named queries. */
const ENTRANCES = { "src/scheduler/": ["src/scheduler/index.ts", "src/scheduler/tables/"] };

/** What everything is handed. It is a type, so importing it makes no circle. */
const SHARED_TYPE = "src/services.ts";

const ROOT = resolve(import.meta.dirname, "..");
const PLACES = LAYERS.flatMap((paths, rank) => paths.map((path) => ({ path, rank }))).sort(
  (a, b) => b.path.length - a.path.length,
);
const placeOf = (file) => PLACES.find(({ path }) => file.startsWith(path));

/** Why one file may not import another, if it may not. Both paths are from the repository's root. */
export function importProblem(from, to) {
  const [own, other] = [placeOf(from), placeOf(to)];
  if (!own || !other) return `${own ? to : from} is in no layer. See scripts/layers.js.`;
  if (to === SHARED_TYPE || own.rank === other.rank) return undefined;
  if (other.rank > own.rank)
    return `${own.path} may not import ${other.path}. Have src/app.ts hand it what it needs.`;
  const entrances = ENTRANCES[other.path] ?? [""];
  return entrances.some((entrance) => to.startsWith(entrance))
    ? undefined
    : `Import this from ${entrances[0]}.`;
}

function create(context) {
  function check({ source }) {
    if (!source?.value?.startsWith(".")) return;
    const target = resolve(dirname(context.filename), source.value);
    const message = importProblem(relative(ROOT, context.filename), relative(ROOT, target));
    if (message) context.report({ node: source, message });
  }
  return {
    ImportDeclaration: check,
    ImportExpression: check,
    ExportNamedDeclaration: check,
    ExportAllDeclaration: check,
  };
}

export default { meta: { name: "signalbox" }, rules: { layers: { create } } };
