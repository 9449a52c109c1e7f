import { message } from "../../blocks/layout.ts";
import { enqueue, type Outgoing } from "../../src/platform/outbox/enqueue.ts";
import type { TestSignalbox } from "../support/signalbox.ts";

export const note = (key: string, text: string, more: Partial<Outgoing> = {}): Outgoing => ({
  key,
  to: "C0ALERTS",
  message: message(text),
  priority: "alert",
  ...more,
});

export async function send(box: TestSignalbox, ...items: Outgoing[]) {
  await box.services.db.transaction((tx) => enqueue(box.services, tx, items));
  await box.tick();
}
