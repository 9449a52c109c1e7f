/** An app installed without it works, but cannot find people by their email address. */
export const EMAIL_SCOPE = "users:read.email";

/** The bot scopes that each Slack method we call needs. A test holds this against the code and the manifest. */
export const METHOD_SCOPES: Record<string, string[]> = {
  "auth.test": [],
  "chat.delete": ["chat:write"],
  "chat.postEphemeral": ["chat:write"],
  "chat.postMessage": ["chat:write", "chat:write.public"],
  "chat.update": ["chat:write"],
  "conversations.history": ["channels:history", "groups:history", "im:history"],
  "conversations.replies": ["channels:history", "groups:history", "im:history"],
  "conversations.info": ["channels:read", "groups:read"],
  "conversations.list": ["channels:read", "groups:read"],
  "conversations.open": ["im:write"],
  "files.getUploadURLExternal": ["files:write"],
  "files.completeUploadExternal": ["files:write"],
  "files.delete": ["files:write"],
  "files.info": ["files:read"],
  "usergroups.list": ["usergroups:read"],
  "usergroups.users.list": ["usergroups:read"],
  "users.info": ["users:read"],
  "users.list": ["users:read"],
  "users.lookupByEmail": ["users:read", EMAIL_SCOPE],
  "views.open": [],
  "views.publish": [],
  "views.push": [],
  "views.update": [],
};

/** An app installed without it works, but hears no mentions. It came with the direct messages and the shortcuts. */
export const MENTIONS_SCOPE = "app_mentions:read";

export const BOT_SCOPES = [
  ...new Set(["commands", MENTIONS_SCOPE, ...Object.values(METHOD_SCOPES).flat()]),
].sort();

/** Those that Signalbox cannot work without. */
export function missingScopes(granted: readonly string[]): string[] {
  return BOT_SCOPES.filter(
    (scope) => ![MENTIONS_SCOPE, EMAIL_SCOPE].includes(scope) && !granted.includes(scope),
  );
}
