import { PERSON } from "../../../definitions/schemas/fields.ts";
import { plural } from "../../../model/text/words.ts";
import type { Import, Imported } from "../write.ts";
import { dependenciesOf } from "./dependencies.ts";
import type { Dag, Inventory } from "./read.ts";
import { timingOf } from "./schedule.ts";

/** Airflow's ids and tags may be longer than a name here, and hold more kinds of character. */
function nameFor(text: string): string {
  const plain = text.normalize("NFKD").replace(/\p{M}/gu, "");
  return plain
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[_.-]+|-+$/g, "")
    .slice(0, 95);
}

/** By DAG id. An id that is a name already keeps it, and names that differ only by case count as one. */
function namesOf(dags: Dag[]): Map<string, string> {
  const names = new Map<string, string>();
  const taken = new Set<string>();
  const isAltered = (id: string): number => Number(nameFor(id) !== id);
  for (const id of dags.map((dag) => dag.dag_id).sort((a, b) => isAltered(a) - isAltered(b))) {
    const base = nameFor(id) || "dag";
    let name = base;
    for (let count = 2; taken.has(name.toLowerCase()); count++) name = `${base}-${count}`;
    taken.add(name.toLowerCase());
    names.set(id, name);
  }
  return names;
}

/** An owner in Airflow is any text. An address or handle can be told of a failure, and anything else is a team's name. */
function ownersOf({ owners = [], owner_links: links }: Dag): { people: string[]; teams: string[] } {
  const named = owners
    .filter((owner) => owner && owner.toLowerCase() !== "airflow")
    .map((owner) => /^mailto:([^?]+)/.exec(links?.[owner] ?? "")?.[1] ?? owner);
  const isPerson = (owner: string): boolean => owner.includes("@") && PERSON.test(owner);
  const unique = [...new Set(named)].sort();
  return { people: unique.filter(isPerson), teams: unique.filter((owner) => !isPerson(owner)) };
}

const unlessEmpty = (list: string[]): string[] | undefined => (list.length > 0 ? list : undefined);

/** A pipeline that observes each DAG. `knownTeams` are those in signalbox.yml. */
export function pipelinesOf(
  inventory: Inventory,
  connection: string,
  knownTeams: string[],
  now: Date,
): Import {
  const { dags, paused } = inventory;
  const names = namesOf(dags);
  const timings = new Map(dags.map((dag) => [dag.dag_id, timingOf(dag, now)]));
  const scheduled = new Set([...timings].flatMap(([id, { keys }]) => (keys.schedule ? id : [])));
  const dependencies = dependenciesOf(inventory, scheduled);
  const newTeams = new Set<string>();

  function pipelineOf(dag: Dag): Imported {
    const id = dag.dag_id;
    const { keys, notes: timingNotes } = timings.get(id)!;
    const { parents = [], notes: assetNotes = [] } = dependencies.get(id) ?? {};
    const notes = [...timingNotes, ...assetNotes];
    if (!keys.schedule && parents.length === 0 && notes.length === 0)
      notes.push('Assets trigger it, and Airflow does not say which. Name their pipelines in "after".');
    const { people, teams } = ownersOf(dag);
    const team = teams.find((one) => knownTeams.includes(one)) ?? teams[0];
    if (team && !knownTeams.includes(team)) newTeams.add(team);
    if (teams.length > 1)
      notes.push(
        `A pipeline has one team, so these owners were left out: ${teams.filter((one) => one !== team).join(", ")}.`,
      );
    if (dag.is_paused) notes.push("It is paused in Airflow, so its runs here fail until it is unpaused.");
    const tags = (dag.tags ?? []).map((tag) => tag.name);
    const lost = tags.filter((tag) => !nameFor(tag));
    if (lost.length > 0) notes.push(`These tags cannot be written as names: ${lost.join(", ")}.`);
    // The schedule is the DAG's own, so a run that is this late means trouble in Airflow.
    const startTimeout = keys.schedule && "1h";
    return {
      origin: `Observes the DAG ${id}, which Airflow still schedules and runs.`,
      notes,
      definition: {
        name: names.get(id)!,
        description: dag.description?.trim() || undefined,
        team,
        owners: unlessEmpty(people),
        tags: unlessEmpty([...new Set(tags.map(nameFor).filter(Boolean))]),
        ...keys,
        after: unlessEmpty(parents.map((parent) => names.get(parent)!)),
        tasks: { dag: { airflow: { connection, dag: id, observe: true, startTimeout } } },
      },
    };
  }

  const pipelines = dags.map(pipelineOf);
  const notes = [
    paused.length > 0 &&
      `Left out ${plural(paused.length, "paused DAG")}, which --paused would include: ${paused.join(", ")}.`,
    newTeams.size > 0 &&
      `These owners became teams. Give each its people and channel under "teams" in signalbox.yml: ${[...newTeams].sort().join(", ")}.`,
    pipelines.length > 0 &&
      'Airflow\'s API does not show deadlines, callbacks or what a sensor waits for. Add "sla", "alerts" and "after" for those.',
  ];
  return { pipelines, notes: notes.filter((note) => note !== false) };
}
