import type { Services } from "../../../services.ts";

/** For pacing, which follows real time and so cannot be a duty's next due time. One timer runs at most. */
export function wakeLater(services: Pick<Services, "queue">, duty: string, delay: number): () => void {
  let timer: NodeJS.Timeout | undefined;
  return () => {
    timer ??= setTimeout(() => {
      timer = undefined;
      services.queue.wake(duty);
    }, delay).unref();
  };
}
