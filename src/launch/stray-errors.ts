// The server loads its own folder's definition files, and what their top level sets going outlives the loading.
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import { exitAnyway, forbidExit } from "../definitions/restraint.ts";

const SOURCE = new URL("..", import.meta.url);
const OWN_PLACES = [SOURCE.href, fileURLToPath(SOURCE)];

/** Signalbox's code is on its stack, and the project's is not. */
function isOwn(error: unknown, projectDir: string): boolean {
  const frames = (error instanceof Error && error.stack?.match(/^\s+at .*/gm)) || [];
  const others = frames.filter((frame) => !OWN_PLACES.some((place) => frame.includes(place)));
  const inProject = (frame: string): boolean => frame.includes(projectDir) && !frame.includes("node_modules");
  return others.length < frames.length && !others.some(inProject);
}

/**
 * Until the result is called, `process.exit` throws, and an uncaught error goes to `report` instead of ending the
 * process with every task in it. One of Signalbox's own still ends it, since its state can no longer be trusted.
 */
export function outliveStrayErrors(dir: string, report: (error: string) => void): () => void {
  const projectDir = resolve(dir);
  function onUncaught(error: unknown): void {
    if (!isOwn(error, projectDir)) return report(inspect(error, { depth: 0 }));
    console.error(error);
    exitAnyway(1);
  }
  const allowExit = forbidExit();
  process.on("uncaughtException", onUncaught);
  return () => {
    process.off("uncaughtException", onUncaught);
    allowExit();
  };
}
