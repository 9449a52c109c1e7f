import type { Logger } from "pino";
import type { render } from "../blocks/render.ts";
import type { Engine } from "./scheduler/index.ts";
import type { Environment } from "./platform/environment.ts";
import type { Clock } from "./model/clock.ts";
import type { LoadOptions } from "./definitions/files/load.ts";
import type { Problem, Project } from "./definitions/project.ts";
import type { Queue } from "./platform/queue/queue.ts";
import type { SecretBox } from "./platform/secrets/box.ts";
import type { Vault } from "./platform/secrets/vault.ts";
import type { Database, Transaction } from "./platform/storage/database.ts";
import type { Extension } from "./interfaces/extension.ts";
import type { Rename } from "./model/renames.ts";

/** What operations, duties and interfaces are handed. */
export interface Services {
  db: Database;
  clock: Clock;
  log: Logger;
  /** Read settings from here, never from `process.env`. */
  env: Environment;
  /** The folder that this process was started with, which holds the installation's settings. Other projects' pipelines are only in the catalog. Replaced when the definitions are reloaded, so read it at each use. */
  project: Project;
  /** What every project is compiled with. */
  builtIn: LoadOptions;
  /** Those that are on. */
  extensions: Extension[];
  engine: Engine;
  queue: Queue;
  secretBox: SecretBox;
  vault: Vault;
  /** Turns data into messages, for the layers that may not import blocks/. */
  render: typeof render;
  /** Looks up a deploy's emails, handles and channels in Slack, and says which are unknown. */
  resolveNames: (uses: Project["slackNames"], options?: { dryRun: boolean }) => Promise<Problem[]>;
  /** Has the tables of the layers above the scheduler follow a rename, in its transaction. */
  followRename: (tx: Transaction, rename: Rename) => Promise<void>;
}
