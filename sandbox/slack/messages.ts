import { nodesOf, withIds } from "./block-kit/controls.ts";
import { type Block, checkMessageBlocks, problem, type SaveFixture } from "./block-kit/surfaces.ts";
import { SlackError } from "./faults.ts";
import { BOT_USER_ID, found, isMember, isReady, type Workspace } from "./workspace.ts";

export interface Metadata {
  event_type: string;
  event_payload: Record<string, unknown>;
}

export interface Message {
  channel: string;
  ts: string;
  user: string;
  text: string;
  blocks: Block[];
  thread_ts?: string;
  reply_broadcast?: boolean;
  metadata?: Metadata;
  /** Ids of shared files. */
  files?: string[];
  ephemeralTo?: string;
  edits: number;
  /** The workspace's revision when this was posted or last edited. */
  revision: number;
}

export interface Content {
  text?: string;
  blocks?: unknown;
  metadata?: Metadata;
  linkNames?: boolean;
}

type Placement = Pick<Message, "channel"> &
  Partial<Pick<Message, "user" | "thread_ts" | "reply_broadcast" | "files" | "ephemeralTo">>;

/** Every message in the workspace, oldest first. */
export class Messages {
  readonly all: Message[] = [];
  readonly pings: Ping[] = [];
  readonly #workspace: Workspace;
  readonly #now: () => number;
  readonly #saveFixture: SaveFixture;
  #lastMicros = 0;

  constructor(workspace: Workspace, now: () => number, saveFixture: SaveFixture) {
    this.#workspace = workspace;
    this.#now = now;
    this.#saveFixture = saveFixture;
  }

  post(placement: Placement, content: Content): Message {
    const blocks = this.#accept(content, placement);
    const parent = this.all.find(
      ({ channel, ts }) => channel === placement.channel && ts === placement.thread_ts,
    );
    const message: Message = {
      user: BOT_USER_ID,
      ...placement,
      // A reply to a missing parent lands in the channel; a reply to a reply joins its thread.
      thread_ts: parent && (parent.thread_ts ?? parent.ts),
      ts: this.#nextTs(),
      text: (content.text ?? "").slice(0, 40_000),
      blocks,
      metadata: content.metadata,
      edits: 0,
      revision: this.#workspace.changed(),
    };
    this.all.push(message);
    if (!message.ephemeralTo) {
      const targets = mentionsIn(this.#workspace, message.text, blocks, content.linkNames ?? false);
      this.pings.push(...targets.map((target) => ({ target, channel: message.channel, ts: message.ts })));
    }
    return message;
  }

  /** Text without blocks removes the blocks, metadata is kept unless given, and nobody is notified. */
  edit(message: Message, content: Content): void {
    message.blocks = this.#accept(content, message);
    message.text = content.text ?? message.text;
    message.metadata = content.metadata ?? message.metadata;
    message.edits += 1;
    message.revision = this.#workspace.changed();
  }

  restore(earlier: Message[]): void {
    for (const message of earlier) this.all.push(message);
    this.#lastMicros = Number(earlier.at(-1)?.ts.replace(".", "") ?? 0);
  }

  remove(message: Message): void {
    if (this.all.includes(message)) this.all.splice(this.all.indexOf(message), 1);
    this.#workspace.changed();
  }

  /** The Web API cannot reach ephemeral messages. */
  lasting(channel: string): Message[] {
    return this.all.filter((message) => message.channel === channel && !message.ephemeralTo);
  }

  find(channel: string, ts: string): Message {
    const message = this.lasting(channel).find((each) => each.ts === ts);
    return found(message, "message_not_found");
  }

  visibleTo(user: string): Message[] {
    return this.all.filter((message) => {
      if (message.ephemeralTo) return message.ephemeralTo === user;
      const channel = this.#workspace.channels.get(message.channel);
      return channel !== undefined && isMember(channel, user);
    });
  }

  #accept(content: Content, { files, ephemeralTo }: Placement): Block[] {
    const blocks = checkMessageBlocks(content.blocks ?? []);
    if (!content.text && blocks.length === 0 && !files) throw new SlackError("no_text");
    const rich = blocks.findIndex(({ type }) => ["image", "table", "data_visualization"].includes(type));
    if (ephemeralTo && rich >= 0 && this.#workspace.rules.plainPrivateReplies)
      throw new SlackError("invalid_blocks", [problem("unsupported type", `/blocks/${rich}/type`)]);
    checkImages(this.#workspace, blocks);
    if (blocks.length > 0) this.#saveFixture({ blocks });
    return withIds(blocks);
  }

  #nextTs(): string {
    this.#lastMicros = Math.max(this.#lastMicros + 1, this.#now() * 1000 + 1);
    return String(this.#lastMicros)
      .padStart(7, "0")
      .replace(/\d{6}$/, ".$&");
  }
}

/** An image may show only a picture whose upload has been completed and processed. */
export function checkImages(workspace: Workspace, blocks: Block[]): void {
  for (const { node, pointer } of nodesOf(blocks, "/blocks")) {
    const source = node.slack_file as { id?: string; url?: string } | undefined;
    if (!source) continue;
    const file = workspace.files.get(source.id ?? source.url?.split("/").at(-2) ?? "");
    if (!file || !isReady(file) || !/\.(png|jpe?g|gif)$/i.test(file.name))
      throw new SlackError("invalid_blocks", [problem("invalid slack file", `${pointer}/slack_file`)]);
  }
}

export interface Ping {
  /** A user id, a group id, `here`, `channel` or `everyone`. */
  target: string;
  channel: string;
  ts: string;
}

const REFERENCE = /<(?:@|!subteam\^|!(?=here|channel|everyone))(\w+)(?:\|[^>]*)?>/g;
const BARE_NAME = /(?<![\w<|])@([\w-]+)/g;

/** Who a new message notifies. Code fences do not disarm a mention, since Slack does not promise it. */
function mentionsIn(workspace: Workspace, text: string, blocks: unknown, linkNames: boolean): string[] {
  const byName = new Map<string, string>([
    ...["here", "channel", "everyone"].map((name) => [name, name] as const),
    ...[...workspace.users.values()].map(({ name, id }) => [name, id] as const),
    ...[...workspace.groups.values()].map(({ handle, id }) => [handle, id] as const),
  ]);
  const inText = (source: string, autoParsed: boolean): string[] => [
    ...[...source.matchAll(REFERENCE)].flatMap((match) => match[1] ?? []),
    ...(autoParsed
      ? [...source.matchAll(BARE_NAME)].flatMap((match) => byName.get(match[1] ?? "") ?? [])
      : []),
  ];
  const inBlocks = [...nodesOf(blocks)].flatMap(({ node }) => {
    if (node.type === "mrkdwn" || node.type === "markdown") return inText(String(node.text), !node.verbatim);
    const target = node.user_id ?? node.usergroup_id ?? node.range;
    return typeof target === "string" ? [target] : [];
  });
  return [...new Set([...inText(text, linkNames), ...inBlocks])];
}
