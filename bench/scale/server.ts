// The built application as `signalbox start` runs it, but on the scale set's clock. Its arguments are its roles.
import { fileURLToPath } from "node:url";
import { destination, pino } from "pino";
import type { startSignalbox } from "../../src/app.ts";
import type { Role } from "../../src/model/duty.ts";
import { SharedClock } from "./clock.ts";

const built = (await import(`${process.env.BUILD}/src/app.js`)) as { startSignalbox: typeof startSignalbox };
const clock = new SharedClock(".");
clock.follow();
const log = pino(
  destination({ dest: fileURLToPath(new URL("../.cache/server.log", import.meta.url)), append: false }),
);
const app = await built.startSignalbox({
  env: process.env,
  clock,
  log,
  roles: process.argv.slice(2) as Role[],
});
process.once("SIGTERM", () => void app.stop().then(() => process.exit()));
