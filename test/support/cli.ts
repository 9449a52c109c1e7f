import { vi } from "vitest";
import { runProgram } from "../../src/launch/program.ts";

/** Runs the command line in this process, which costs far less than starting one. */
export async function runCli(
  env: Record<string, string | undefined>,
  line: string | string[],
  onPiece = (_piece: string): unknown => null,
) {
  const [out, err]: [string[], string[]] = [[], []];
  let pieces = "";
  const spies = [
    vi.spyOn(process.stdout, "write").mockImplementation((piece) => {
      pieces += piece;
      onPiece(String(piece));
      return true;
    }),
    vi.spyOn(console, "log").mockImplementation((text) => void out.push(String(text))),
    vi.spyOn(console, "error").mockImplementation((text) => void err.push(String(text))),
  ];
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  try {
    await runProgram(typeof line === "string" ? line.split(" ") : line);
    return {
      code: process.exitCode ?? 0,
      out: out.join("\n") + pieces.replace(/\n$/, ""),
      err: err.join("\n"),
    };
  } finally {
    process.exitCode = undefined;
    vi.unstubAllEnvs();
    for (const spy of spies) spy.mockRestore();
  }
}
