import { nodesOf } from "./block-kit/nodes.ts";
import type { Workspace } from "./workspace.ts";

export interface Ping {
  /** A user id, a group id, `here`, `channel` or `everyone`. */
  target: string;
  channel: string;
  ts: string;
}

const REFERENCE = /<(?:@|!subteam\^|!(?=here|channel|everyone))(\w+)(?:\|[^>]*)?>/g;
const BARE_NAME = /(?<![\w<|])@([\w-]+)/g;

/** Who a new message notifies. Code fences do not disarm a mention, since Slack does not promise it. */
export function mentionsIn(
  workspace: Workspace,
  text: string,
  blocks: unknown,
  linkNames: boolean,
): string[] {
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
