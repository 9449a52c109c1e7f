import type { Workspace } from "./workspace.ts";

// Slack links words that end in a real top-level domain, which catches names such as etl.py.
const LINKABLE = /^(?:https?:\/\/\S+|[\w-]+(?:\.[\w-]+)*\.(?:com|org|net|io|py|sh|city|app|dev)(?:\/\S*)?)$/i;
const REFERENCE = /^<[@#!][^<>]+>$/;

const escaped = (text: string): string =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function linked({ users, groups, channels }: Workspace, word: string): string {
  const user = [...users.values()].find(({ name }) => word === `@${name}`);
  if (user) return `<@${user.id}|${user.name}>`;
  const group = [...groups.values()].find(({ handle }) => word === `@${handle}`);
  if (group) return `<!subteam^${group.id}|@${group.handle}>`;
  const channel = [...channels.values()].find((each) => !each.user && word === `#${each.name}`);
  if (channel) return `<#${channel.id}|${channel.private ? "" : channel.name}>`;
  if (!LINKABLE.test(word)) return escaped(word);
  return word.includes("://") ? `<${escaped(word)}>` : `<http://${escaped(word)}|${escaped(word)}>`;
}

/** What Slack makes of the text that a person types. A word such as `<@U0ANA>` stands for a picked mention. */
export function asSlackSends(workspace: Workspace, text: string, linkify: boolean): string {
  return text.replace(/\S+/g, (word) => {
    if (!linkify) return escaped(word);
    return REFERENCE.test(word) ? word : linked(workspace, word);
  });
}

/** In a message, a person is a bare id, and punctuation may follow the name. */
export function asMessageText(workspace: Workspace, text: string): string {
  const ids = new Map([...workspace.users.values()].map(({ name, id }) => [name.toLowerCase(), id]));
  return asSlackSends(workspace, text, true)
    .replace(/<@(\w+)\|[^<>]*>/g, "<@$1>")
    .replace(/(?<!\S)@([\w-]+)/g, (typed, name: string) => {
      const id = ids.get(name.toLowerCase());
      return id ? `<@${id}>` : typed;
    });
}
