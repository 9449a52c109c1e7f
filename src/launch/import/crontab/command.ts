import { createReadStream } from "node:fs";
import { basename, resolve } from "node:path";
import { Command, Option } from "commander";
import { findZone, zoneProblem } from "../../../model/calendar/zones.ts";
import { messageOf, Refusal } from "../../../model/errors.ts";
import { writeImport } from "../write.ts";
import { type Format, readLines } from "./lines.ts";
import { pipelinesOf } from "./pipelines.ts";

interface Options {
  timezone?: string;
  format?: Format;
  prefix?: string;
}

const LARGEST_FILE = 1024 * 1024;

async function readText(file: string, name: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of file === "-" ? process.stdin : createReadStream(file)) {
      chunks.push(chunk as Buffer);
      if ((size += (chunk as Buffer).length) > LARGEST_FILE) throw new Error("it is larger than 1 MiB");
    }
    return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks));
  } catch (error) {
    throw new Refusal("invalid", `Cannot read ${name} as a UTF-8 crontab: ${messageOf(error)}.`);
  }
}

async function importCrontab(file: string, { timezone: typed, format, prefix }: Options): Promise<void> {
  const wanted = typed ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
  const timezone = findZone(wanted ?? "");
  if (!timezone) throw new Refusal("invalid", `--timezone: ${zoneProblem(wanted ?? "")}`);
  if (prefix !== undefined && !/^[a-z\d][\w.-]{0,39}$/i.test(prefix))
    throw new Refusal("invalid", "--prefix takes up to 40 letters, digits, dots, dashes and underscores.");
  const name = file === "-" ? "standard input" : basename(file);
  const isSystems = /\/etc\/(crontab$|cron\.d\/)/.test(resolve(file));
  const crontab = readLines(await readText(file, name), format ?? (isSystems ? "system" : undefined));
  const { pipelines, notes, lost } = pipelinesOf(crontab, { name, timezone, prefix });
  if (pipelines.length === 0)
    throw new Refusal("invalid", [`There is no job to import in ${name}.`, ...notes.slice(0, 20)].join("\n"));
  if (!typed && crontab.jobs.some(({ variables }) => !variables.get("CRON_TZ")))
    notes.push(`Times are taken to be in ${timezone}, this machine's zone. --timezone names another.`);
  await writeImport(process.env.SIGNALBOX_DIR ?? ".", { pipelines, notes });
  if (lost > 0) process.exitCode = 1;
}

export function crontabCommand(): Command {
  return new Command("crontab")
    .description("Write a pipeline for each job of a crontab.")
    .argument("<file>", 'the crontab, or "-" for standard input')
    .option("--timezone <zone>", "the zone of the machine that runs it (default: this one's)")
    .addOption(
      new Option("--format <kind>", "system, if a user's name comes before each command").choices([
        "user",
        "system",
      ]),
    )
    .option("--prefix <text>", "starts each pipeline's name, to keep several machines' jobs apart")
    .action(importCrontab);
}
