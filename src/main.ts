#!/usr/bin/env node
import { runProgram } from "./launch/program.ts";

// The reader has seen enough, as with `signalbox logs x | head`.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : 1));

await runProgram(process.argv.slice(2));

// Whatever failed may have left a connection open.
if (process.exitCode) process.stdout.write("", () => setTimeout(() => process.exit(), 200).unref());
