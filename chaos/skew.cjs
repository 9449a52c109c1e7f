// Loaded ahead of Signalbox, to set that process's wall clock wrong by CHAOS_SKEW milliseconds.
const skew = Number(process.env.CHAOS_SKEW);
const now = (
  (real) => () =>
    real() + skew
)(Date.now);
Date.now = now;
globalThis.Date = new Proxy(Date, {
  construct: (Real, given, Made) => Reflect.construct(Real, given.length > 0 ? given : [now()], Made),
});
