import { mkdir, writeFile } from "node:fs/promises";
import { availableParallelism, cpus, loadavg, totalmem } from "node:os";
import { dirname } from "node:path";
import { describePostgres } from "./postgres.ts";

export interface Conditions {
  command: string;
  startedAt: string;
  cpu: string;
  cores: number;
  memoryGiB: number;
  /** Over the minute before the run. Much above zero, the machine was not quiet. */
  loadBefore: number;
  node: string;
  postgres: { version: string; commitMs: number };
}

export async function conditionsOf(script: string, databaseUrl: string): Promise<Conditions> {
  return {
    command: [`npm run ${script} --`, ...process.argv.slice(2)].join(" "),
    startedAt: new Date().toISOString(),
    cpu: cpus()[0]?.model ?? "unknown",
    cores: availableParallelism(),
    memoryGiB: Math.round(totalmem() / 2 ** 30),
    loadBefore: loadavg()[0] ?? 0,
    node: process.version,
    postgres: await describePostgres(databaseUrl),
  };
}

export async function save(path: string, content: string | object): Promise<void> {
  const rounded = (_key: string, value: unknown): unknown =>
    typeof value === "number" && !Number.isInteger(value) ? Number(value.toPrecision(4)) : value;
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, typeof content === "string" ? content : `${JSON.stringify(content, rounded, 2)}\n`);
  console.log(`Wrote ${path}`);
}
