import type { Arguments, Faults, RateLimits } from "./faults.ts";
import type { Installation } from "./installation.ts";
import type { Messages } from "./messages.ts";
import type { ResponseUrls } from "./response-urls.ts";
import type { Views } from "./views.ts";
import type { Workspace } from "./workspace.ts";

export interface Call {
  method: string;
  args: Arguments;
  at: Date;
  /** 0 when the connection was cut. */
  status: number;
  error?: string;
  details?: string[];
  /** The failure was ordered by a test, and is not the app's doing. */
  injected?: boolean;
}

/** Everything that one sandbox knows. */
export interface SlackState {
  origin: string;
  now: () => number;
  app: Installation;
  workspace: Workspace;
  messages: Messages;
  views: Views;
  responseUrls: ResponseUrls;
  faults: Faults;
  limits: RateLimits;
  calls: Call[];
}
