/** Resolves once a signal has come and `stop` has finished. A second signal ends the process at once. */
export async function serveUntilSignal(stop: (signal: NodeJS.Signals) => Promise<void>): Promise<void> {
  let stopping = false;
  const signal = await new Promise<NodeJS.Signals>((resolve) => {
    for (const name of ["SIGINT", "SIGTERM"] as const) {
      process.on(name, () => {
        if (stopping) process.exit(1);
        // npm passes on the Ctrl-C that the terminal has already sent us, and that echo is no second signal.
        setTimeout(() => (stopping = true), 500).unref();
        resolve(name);
      });
    }
  });
  await stop(signal);
}
