import { tzOffset } from "@date-fns/tz";
import { z } from "zod";
import { APP_ID, BOT_ID, BOT_USER_ID, found, TEAM_ID, type User } from "../workspace.ts";
import { listing, type Method, method, pageOf, TIER } from "./method.ts";
import type { Payload } from "../payloads.ts";
import type { SlackState } from "../state.ts";

const groupTerms = { scope: "usergroups:read", perMinute: TIER[2] };

const EMAIL_SCOPE = "users:read.email";

const emailOf = ({ email, name, bot }: User): string | undefined =>
  bot ? undefined : (email ?? `${name}@example.com`);

/** Deactivated people and bots too, but not those of other workspaces. */
function ownUsers({ workspace }: SlackState): User[] {
  return [...workspace.users.values()].filter(({ team = TEAM_ID }) => team === TEAM_ID);
}

function userPayload(state: SlackState, user: User): Payload {
  const { id, name, displayName = name, team = TEAM_ID, timezone = "UTC" } = user;
  const email = state.app.scopes.includes(EMAIL_SCOPE) ? emailOf(user) : undefined;
  return {
    id,
    name,
    real_name: name,
    team_id: team,
    deleted: user.deleted ?? false,
    tz: timezone,
    tz_offset: tzOffset(timezone, new Date(state.now())) * 60,
    is_bot: user.bot ?? false,
    is_restricted: user.guest ?? false,
    is_ultra_restricted: false,
    profile: { display_name: displayName, real_name: name, email },
  };
}

export const identityMethods: Record<string, Method> = {
  "auth.test": method({}, {}, ({ origin }) => ({
    url: `${origin}/`,
    team: "Sandbox",
    team_id: TEAM_ID,
    user: "signalbox",
    user_id: BOT_USER_ID,
    bot_id: BOT_ID,
    app_id: APP_ID,
    is_enterprise_install: false,
  })),

  "apps.connections.open": method({ token: "app", perMinute: TIER[3] }, {}, ({ origin, app }) => ({
    url: `${origin.replace("http", "ws")}/socket/${app.signingSecret}`,
  })),

  "users.info": method({ scope: "users:read", perMinute: TIER[4] }, { user: z.string() }, (state, args) => ({
    user: userPayload(state, state.workspace.user(args.user)),
  })),

  "users.list": method({ scope: "users:read", perMinute: TIER[2] }, listing, (state, args) => {
    const [users, more] = pageOf(ownUsers(state), args);
    return { members: users.map((user) => userPayload(state, user)), ...more };
  }),

  "users.lookupByEmail": method(
    { scope: EMAIL_SCOPE, perMinute: TIER[3] },
    { email: z.string() },
    (state, args) => {
      const user = ownUsers(state).find(
        (each) => !each.deleted && emailOf(each)?.toLowerCase() === args.email.toLowerCase(),
      );
      return { user: userPayload(state, found(user, "users_not_found")) };
    },
  ),

  "usergroups.list": method(groupTerms, {}, ({ workspace }) => ({
    usergroups: [...workspace.groups.values()].map(({ id, handle, members }) => ({
      id,
      handle,
      name: handle,
      users: members,
    })),
  })),

  "usergroups.users.list": method(groupTerms, { usergroup: z.string() }, ({ workspace }, args) => ({
    users: found(workspace.groups.get(args.usergroup), "no_such_subteam").members,
  })),
};
