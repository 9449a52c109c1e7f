import { EventEmitter } from "node:events";
import { SlackError } from "./faults.ts";

export const TEAM_ID = "T0SANDBOX";
export const APP_ID = "A0SIGNALBOX";
export const BOT_ID = "B0SIGNALBOX";
export const BOT_USER_ID = "U0BOT";

export interface User {
  id: string;
  name: string;
  /** Default: the name. Unlike that, several people may have the same one. */
  displayName?: string;
  /** Default: the name, at example.com. */
  email?: string;
  guest?: boolean;
  deleted?: boolean;
  bot?: boolean;
  team?: string;
  timezone?: string;
}

export interface Channel {
  id: string;
  name: string;
  private?: boolean;
  archived?: boolean;
  /** Default: true. */
  botIsMember?: boolean;
  /** Default: everyone. */
  members?: string[];
  /** Set on a direct message: the person the app is talking to. */
  user?: string;
}

export interface Group {
  id: string;
  handle: string;
  members: string[];
}

export interface StoredFile {
  id: string;
  name: string;
  title: string;
  user: string;
  bytes?: Buffer;
  complete: boolean;
  /** In real time. Until then Slack is still scanning it. */
  readyAt?: number;
}

/** What differs from one workspace, or one day, to the next. A test may change these at any time. */
interface Rules {
  /** The real time for which a finished upload cannot be shown yet. */
  uploadMs: number;
  uploadsDisabled: boolean;
  /** Private replies may hold no picture, table or chart. Slack does not promise that they can. */
  plainPrivateReplies: boolean;
}

const USERS: User[] = [
  { id: "U0ADMIN", name: "ops-admin" },
  { id: "U0OPS", name: "operator" },
  { id: "U0OWNER", name: "pipeline-owner" },
  { id: "U0ANA", name: "analyst" },
  { id: "U0MEMBER", name: "member" },
  { id: "U0ONCALL", name: "on-call" },
  { id: "U0GUEST", name: "guest", guest: true },
  { id: "U0OUTSIDER", name: "outsider", team: "T0OTHER" },
  { id: BOT_USER_ID, name: "Signalbox", bot: true },
];
const CHANNELS: Channel[] = [
  { id: "C0GENERAL", name: "general" },
  { id: "C0ALERTS", name: "alerts" },
  { id: "C0DATA", name: "data" },
  { id: "C0ANALYTICS", name: "analytics" },
];
const GROUPS: Group[] = [
  { id: "S0OPS", handle: "ops", members: ["U0OPS"] },
  { id: "S0ONCALL", handle: "oncall", members: ["U0ONCALL"] },
];

/** Who and what the workspace holds. It emits `change` whenever a person could see something new. */
export class Workspace extends EventEmitter<{ change: [] }> {
  readonly users = new Map<string, User>();
  readonly channels = new Map<string, Channel>();
  readonly groups = new Map<string, Group>();
  readonly files = new Map<string, StoredFile>();
  readonly rules: Rules = { uploadMs: 0, uploadsDisabled: false, plainPrivateReplies: false };
  /** Rises with every change, so that "since I clicked" needs no clock. */
  revision = 0;
  serial = 0;

  constructor(extra: { users?: User[]; channels?: Channel[]; groups?: Group[] }) {
    super();
    this.setMaxListeners(0);
    for (const channel of [...CHANNELS, ...(extra.channels ?? [])]) this.addChannel(channel);
    for (const user of [...USERS, ...(extra.users ?? [])]) this.addUser(user);
    for (const group of [...GROUPS, ...(extra.groups ?? [])]) this.addGroup(group);
  }

  addUser(user: User): void {
    this.users.set(user.id, { ...user });
    if (!user.bot)
      this.addChannel({ id: directChannelId(user.id), name: user.name, user: user.id, members: [user.id] });
  }

  addChannel(channel: Channel): void {
    this.channels.set(channel.id, { ...channel });
    this.changed();
  }

  addGroup(group: Group): void {
    this.groups.set(group.id, { ...group });
  }

  addFile(file: Omit<StoredFile, "id">): StoredFile {
    const stored = { id: this.newId("F"), ...file };
    this.files.set(stored.id, stored);
    return stored;
  }

  user(id: string): User {
    return found(this.users.get(id), "user_not_found");
  }

  file(id: string): StoredFile {
    return found(this.files.get(id), "file_not_found");
  }

  /** A channel as the app sees it: a private one that it is not in does not exist. */
  channelForApp(id: string): Channel {
    const channel = this.channels.get(id);
    if (!channel || (channel.private && channel.botIsMember === false))
      throw new SlackError("channel_not_found");
    return channel;
  }

  newId(prefix: string): string {
    return prefix + String(++this.serial).padStart(8, "0");
  }

  changed(): number {
    this.revision += 1;
    // Listeners run once the caller has finished its update.
    queueMicrotask(() => this.emit("change"));
    return this.revision;
  }
}

/** The direct message of a user id; any other id is a channel's already. */
export const directChannelId = (id: string): string => id.replace(/^[UW]/, "D");

export const isReady = ({ complete, readyAt = 0 }: StoredFile): boolean => complete && readyAt <= Date.now();

export const isMember = (channel: Channel, user: string): boolean => channel.members?.includes(user) ?? true;

export function found<T>(value: T | undefined, code: string): T {
  if (value === undefined) throw new SlackError(code);
  return value;
}
