// Loaded ahead of Signalbox. It sets that process's wall clock wrong by the milliseconds in the file CHAOS_CLOCK, which
// SIGUSR2 has it read again.
const { readFileSync } = require("node:fs");

const read = () => Number(readFileSync(process.env.CHAOS_CLOCK, "utf8"));
let skew = read();
process.on("SIGUSR2", () => (skew = read()));
const now = (
  (real) => () =>
    real() + skew
)(Date.now);
Date.now = now;
globalThis.Date = new Proxy(Date, {
  construct: (Real, given, Made) => Reflect.construct(Real, given.length > 0 ? given : [now()], Made),
});

// A code task says which worker it ran under, even if that one has just been killed.
process.env.CHAOS_WORKER = String(process.pid);
