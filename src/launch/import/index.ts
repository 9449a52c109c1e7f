import { Command } from "commander";
import { airflowCommand } from "./airflow/command.ts";
import { crontabCommand } from "./crontab/command.ts";

export function command(): Command {
  return new Command("import")
    .description("Write pipelines into pipelines/ from another scheduler. Nothing is overwritten.")
    .addCommand(crontabCommand())
    .addCommand(airflowCommand());
}
