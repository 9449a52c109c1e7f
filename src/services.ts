import type { Logger } from "pino";
import type { render } from "../blocks/render.ts";
import type { Engine } from "./scheduler/index.ts";
import type { Environment } from "./platform/environment.ts";
import type { Clock } from "./model/clock.ts";
import type { Project } from "./definitions/project.ts";
import type { Queue } from "./platform/queue/queue.ts";
import type { SecretBox } from "./platform/secrets/box.ts";
import type { Vault } from "./platform/secrets/vault.ts";
import type { Database } from "./platform/storage/database.ts";
import type { Extension } from "./interfaces/extension.ts";

/** What operations, duties and interfaces are handed. */
export interface Services {
  db: Database;
  clock: Clock;
  log: Logger;
  /** Read settings from here, never from `process.env`. */
  env: Environment;
  /** Replaced when the definitions are reloaded, so read it at each use. */
  project: Project;
  /** Those that are on. */
  extensions: Extension[];
  engine: Engine;
  queue: Queue;
  secretBox: SecretBox;
  vault: Vault;
  /** Turns data into messages, for the layers that may not import blocks/. */
  render: typeof render;
}
