import { Command } from "commander";
import { readProject } from "../../../built-in.ts";
import { noSuchConnection, resolveConnection } from "../../../definitions/connections.ts";
import type { ConnectionContext } from "../../../definitions/job-type.ts";
import { errorsIn, listProblems } from "../../../definitions/project.ts";
import { AirflowClient } from "../../../execution/jobs/airflow/client.ts";
import type { AirflowConnection } from "../../../execution/jobs/airflow/connection.ts";
import { systemClock } from "../../../model/clock.ts";
import { messageOf, Refusal } from "../../../model/errors.ts";
import { Redactor } from "../../../platform/secrets/redactor.ts";
import { projectFolder } from "../../project-folder.ts";
import { writeImport } from "../write.ts";
import { pipelinesOf } from "./pipelines.ts";
import { type Inventory, readAirflow } from "./read.ts";

async function importAirflow(name: string, { paused = false }: { paused?: boolean }): Promise<void> {
  const dir = projectFolder();
  const { settings, problems } = await readProject(dir);
  const errors = errorsIn(problems).filter(({ file }) => /^signalbox\.ya?ml$/.test(file));
  if (errors.length > 0) throw new Refusal("invalid", listProblems(errors));
  if (!Object.hasOwn(settings.connections, name))
    throw new Refusal("invalid", noSuchConnection(settings, name));
  if (settings.connections[name]!.type !== "airflow")
    throw new Refusal("invalid", `The connection "${name}" is not of type airflow.`);

  const redactor = new Redactor();
  const context: ConnectionContext = {
    projectDir: dir,
    connection: (named) => resolveConnection(settings, named, process.env, (secret) => redactor.hide(secret)),
  };
  let inventory: Inventory;
  try {
    const client = new AirflowClient((await context.connection(name)) as AirflowConnection, context);
    inventory = await readAirflow(client, paused);
  } catch (error) {
    throw new Refusal("invalid", `Nothing was imported. ${redactor.text(messageOf(error))}`);
  }
  await writeImport(dir, pipelinesOf(inventory, name, Object.keys(settings.teams), systemClock.now()));
}

export function airflowCommand(): Command {
  return new Command("airflow")
    .description("Write a pipeline that observes each active DAG. Nothing in Airflow is changed.")
    .argument("<connection>", "a connection of type airflow in signalbox.yml")
    .option("--paused", "include the DAGs that are paused")
    .action(importAirflow);
}
