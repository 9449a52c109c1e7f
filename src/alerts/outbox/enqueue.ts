export * from "../../platform/outbox/enqueue.ts";
