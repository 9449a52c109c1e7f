import type { RequestHandler, Router } from "express";
import { linkConsoleAt } from "../../../blocks/console.ts";
import type { Database } from "../../platform/storage/database.ts";
import { connectReader } from "../../platform/storage/postgres.ts";
import type { Services } from "../../services.ts";

export interface MountedConsole {
  handler: RequestHandler;
  close(): Promise<void>;
}

const sandboxUsers = new WeakMap<Services, string>();

/** For the Slack sandbox, where whoever is at this machine may act as anyone already. No setting turns it on. */
export function allowOneClickSignIn(services: Services, user: string): void {
  sandboxUsers.set(services, user);
}

/** Nothing of the console is loaded, and no connection is opened for it, until its first request. */
export function mountConsole(services: Services): MountedConsole {
  const { db: shared, env, log, engine } = services;
  const own: Database | undefined = shared.embedded
    ? undefined
    : connectReader(shared, env.DATABASE_URL!, log);
  const db = own ?? shared;
  // It inherits the rest, since `project` is replaced at each reload.
  const reader: Services = Object.assign(Object.create(services), { db, engine: engine.readingFrom(db) });
  const sandboxUser = (): string | undefined => sandboxUsers.get(services);
  linkConsoleAt(env.SIGNALBOX_PUBLIC_URL);
  let router: Router | undefined;
  return {
    async handler(request, response, next) {
      if (!router) {
        const made = await (await import("./router.ts")).consoleRouter(services, { reader, sandboxUser });
        router ??= made;
      }
      router(request, response, next);
    },
    close: async () => own?.close(),
  };
}
