import type { Asset, AssetExpression, Dag, Inventory } from "./read.ts";
import { NEEDS_TRIGGER } from "./schedule.ts";

interface Dependencies {
  /** The ids of the DAGs that it always follows. */
  parents: string[];
  notes: string[];
}

/** The DAGs that must all have run for the expression to hold. */
function producersOf(
  expression: AssetExpression,
  assets: Map<string, Asset>,
  imported: Set<string>,
): Dependencies {
  const node = typeof expression === "string" ? { asset: { uri: expression } } : expression;
  const parts = (node.all ?? node.any)?.map((part) => producersOf(part, assets, imported));
  if (parts && (node.all || parts.length === 1))
    return { parents: parts.flatMap((part) => part.parents), notes: parts.flatMap((part) => part.notes) };
  const left = (note: string): Dependencies => ({ parents: [], notes: [note] });
  if (parts) {
    const common = (parts[0]?.parents ?? []).filter((id) => parts.every((part) => part.parents.includes(id)));
    const same = common.length > 0 && parts.every((part) => part.parents.every((id) => common.includes(id)));
    return {
      parents: common,
      notes: same ? [] : ['Any one of several assets triggers it, which "after" cannot say.'],
    };
  }
  if (node.alias) {
    const alias = typeof node.alias === "string" ? node.alias : node.alias.name;
    return left(`It waits for the asset alias ${alias}, whose producer is known only as it runs.`);
  }
  const { uri, name } = { name: undefined, ...(node.asset ?? node.asset_ref) };
  const asset = assets.get(uri ? `uri ${uri}` : `name ${name}`);
  const producers = [...new Set(asset?.producing_tasks.map((task) => task.dag_id))].sort();
  const waits = `It waits for the asset ${name ?? uri}`;
  if (producers.length === 0) return left(`${waits}, which no DAG declares as an outlet.`);
  if (producers.length > 1) return left(`${waits}, which any of ${producers.join(", ")} makes.`);
  return imported.has(producers[0]!)
    ? { parents: producers, notes: [] }
    : left(`${waits}, from ${producers[0]}, which was not imported.`);
}

/** By DAG id, for each DAG that only assets trigger. `scheduled` holds the ids of those with a schedule here. */
export function dependenciesOf(
  { dags, assets }: Inventory,
  scheduled: Set<string>,
): Map<string, Dependencies> {
  const byId = new Map(dags.map((dag) => [dag.dag_id, dag]));
  const imported = new Set(byId.keys());
  const byKey = new Map(
    assets.flatMap((asset) => [`uri ${asset.uri}`, `name ${asset.name}`].map((key) => [key, asset] as const)),
  );
  const found = new Map<string, Dependencies>();
  const slotted = new Set(scheduled);
  const visiting = new Set<string>();

  function visit({ dag_id: id, asset_expression, dataset_expression }: Dag): void {
    const expression = asset_expression ?? dataset_expression;
    if (!expression || scheduled.has(id) || found.has(id)) return;
    visiting.add(id);
    const { parents: all, notes } = producersOf(expression, byKey, imported);
    const leave = (ids: string[], why: string): void => {
      if (ids.length > 0) notes.push(`It also waits for ${ids.join(", ")}, ${why}.`);
    };
    const producers = [...new Set(all)].sort();
    leave(
      producers.filter((parent) => visiting.has(parent)),
      "which would make a cycle",
    );
    let parents = producers.filter((parent) => !visiting.has(parent));
    for (const parent of parents) visit(byId.get(parent)!);
    // A join matches its parents' runs by period, so each parent needs one.
    if (parents.length > 1) {
      leave(
        parents.filter((parent) => !slotted.has(parent)),
        "whose runs have no schedule to be matched by",
      );
      parents = parents.filter((parent) => slotted.has(parent));
    }
    if (parents.some((parent) => slotted.has(parent))) slotted.add(id);
    if (parents.length === 0) notes.push(NEEDS_TRIGGER);
    else if (notes.length > 0)
      notes.push(`This pipeline expects a run after every run of ${parents.join(" and ")}.`);
    visiting.delete(id);
    found.set(id, { parents, notes: notes.length > 0 ? [notes.join(" ")] : [] });
  }

  for (const dag of dags) visit(dag);
  return found;
}
