// The command comes first: nothing about Signalbox, its settings or the network may delay it or change its result.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { constants } from "node:os";
import type { Readable } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { setTimeout as sleep } from "node:timers/promises";
import { Command } from "commander";
import { path } from "../interfaces/cli/client.ts";
import { connect, URL_OPTION } from "../interfaces/cli/connect.ts";
import { SECOND } from "../model/clock.ts";
import { messageOf, Refusal } from "../model/errors.ts";
import { LIMITS } from "../model/limits.ts";
import type { Beat } from "../model/runs/heartbeat.ts";
import { wellFormed } from "../model/text/words.ts";
import { below, isTransient, requestBytes } from "../platform/http-client.ts";
import { useNetworkSettings } from "../platform/network/outbound.ts";
import { settlesWithin } from "../platform/within.ts";
import { loadEnvFile } from "./project-folder.ts";

const ANSWER_WITHIN = 5 * SECOND;
const PAUSES_BEFORE_RETRY = [SECOND / 2, 2 * SECOND];
const PASSED_ON = ["SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT"] as const;

interface Options {
  url?: string;
  partition?: string;
}

type Send = (beat: Beat) => Promise<unknown>;

export function command(): Command {
  return new Command("watch")
    .description("Run a command, report its start, log and end to a heartbeat, and exit with its code.")
    .usage("[options] <pipeline> -- <command...>")
    .argument("<pipeline>", "its name, or its ping address, which needs no token")
    .argument("<command...>")
    .option("--partition <key>", "for a partitioned pipeline")
    .option(...URL_OPTION)
    .action(watch);
}

async function ping(address: string, { status, exitCode, log, ...query }: Beat): Promise<void> {
  const url = new URL(address);
  url.pathname = below(url.origin + url.pathname, `/${status === "started" ? "start" : exitCode}`).pathname;
  for (const [name, value] of Object.entries(query))
    if (value !== undefined) url.searchParams.set(name, String(value));
  const reply = await requestBytes(url, { method: "POST", body: log ?? "", timeout: ANSWER_WITHIN });
  if (reply.ok) return;
  const problem = `${url.origin} answered ${reply.status}: ${reply.body.toString().slice(0, 300)}`;
  throw new Refusal(isTransient(reply.status) ? "unavailable" : "invalid", problem);
}

async function senderTo(pipeline: string, url: string | undefined): Promise<Send> {
  await loadEnvFile(process.env.SIGNALBOX_DIR ?? ".", process.env);
  useNetworkSettings(process.env);
  if (/^https?:\/\//i.test(pipeline)) return (beat) => ping(pipeline, beat);
  const api = await connect(url, ANSWER_WITHIN);
  return (beat) => api.post(path`/v1/heartbeats/${pipeline}`, beat);
}

/** Passes the command's output and signals through. `closed` waits for what it left in the background, too. */
function run([program, ...args]: string[]): { exit: Promise<number>; closed: Promise<void>; log(): string } {
  let [log, cut] = ["", false];
  const keep = (text: string): void => {
    log += text;
    if (log.length > 2 * LIMITS.beatLogCharacters) [log, cut] = [log.slice(-LIMITS.beatLogCharacters), true];
  };
  const child = spawn(program!, args, { stdio: ["inherit", "pipe", "pipe"] });
  const relay = (from: Readable, to: NodeJS.WriteStream): void => {
    const decoder = new StringDecoder();
    // When our reader goes away, the command finds its own pipe closed, as it would without us.
    to.removeAllListeners("error").on("error", () => from.destroy());
    from.on("data", (chunk: Buffer) => keep(decoder.write(chunk))).pipe(to);
  };
  relay(child.stdout, process.stdout);
  relay(child.stderr, process.stderr);
  const passOn = (signal: NodeJS.Signals): void => void child.kill(signal);
  for (const signal of PASSED_ON) process.on(signal, passOn);
  const exit = new Promise<number>((resolve) => {
    child.on("exit", (code, signal) => resolve(code ?? 128 + constants.signals[signal!]));
    child.on("error", ({ code }: NodeJS.ErrnoException) => {
      const problem = `${program}: ${code === "ENOENT" ? "command not found" : `cannot be run (${code})`}`;
      console.error(problem);
      keep(problem);
      resolve(code === "ENOENT" ? 127 : 126);
    });
  }).finally(() => PASSED_ON.forEach((signal) => process.off(signal, passOn)));
  const closed = new Promise<void>((resolve) => child.on("close", () => resolve()));
  // A line that was cut may hold half of a secret, which the server could not mask.
  return { exit, closed, log: () => wellFormed((cut ? log.replace(/^.*\n/, "") : log).replaceAll("\0", "")) };
}

async function watch(pipeline: string, words: string[], { url, partition }: Options): Promise<void> {
  const began = performance.now();
  const job = run(words);
  const id = randomUUID();
  const sender = senderTo(pipeline, url);
  const send = async (beat: Beat): Promise<unknown> =>
    (await sender)({ ...beat, id, partition, seconds: Math.round(performance.now() - began) / SECOND });
  // The end says all that the start does, so only its failure is worth a word.
  const started = send({ status: "started" }).catch(() => {});

  const exitCode = await job.exit;
  await Promise.all([started, settlesWithin(job.closed, SECOND)]);
  const end: Beat = { status: exitCode === 0 ? "succeeded" : "failed", exitCode, log: job.log() };
  for (const pause of [...PAUSES_BEFORE_RETRY, undefined]) {
    try {
      await send(end);
      break;
    } catch (error) {
      if (pause === undefined || (error instanceof Refusal && error.code !== "unavailable")) {
        console.error(`signalbox watch: the command ran, but could not be reported. ${messageOf(error)}`);
        break;
      }
      await sleep(pause);
    }
  }
  await job.closed;
  process.exitCode = exitCode;
}
