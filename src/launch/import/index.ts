import { Command } from "commander";

export function command(): Command {
  return new Command("import").description(
    "Write pipelines into pipelines/ from another scheduler. Nothing is overwritten.",
  );
}
