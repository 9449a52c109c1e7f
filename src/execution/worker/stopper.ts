/** Tells work to stop, once. An `AbortSignal` is dear beside a short task, so one is made only for whoever asks. */
export class Stopper {
  reason: Error | undefined;
  /** For whoever has the work in hand. */
  listener: (() => void) | undefined;
  #controller: AbortController | undefined;

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.reason) this.#controller.abort(this.reason);
    return this.#controller.signal;
  }

  stop(reason: Error): void {
    if (this.reason) return;
    this.reason = reason;
    this.#controller?.abort(reason);
    this.listener?.();
  }

  throwIfStopped(): void {
    if (this.reason) throw this.reason;
  }
}
