import { Command } from "commander";
import { crontabCommand } from "./crontab/command.ts";

export function command(): Command {
  return new Command("import")
    .description("Write pipelines into pipelines/ from another scheduler. Nothing is overwritten.")
    .addCommand(crontabCommand());
}
