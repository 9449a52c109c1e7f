import { tzOffset } from "@date-fns/tz";
import { z } from "zod";
import { APP_ID, BOT_ID, BOT_USER_ID, found, TEAM_ID } from "../workspace.ts";
import { type Method, method, TIER } from "./method.ts";

const groupTerms = { scope: "usergroups:read", perMinute: TIER[2] };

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

  "users.info": method({ scope: "users:read", perMinute: TIER[4] }, { user: z.string() }, (state, args) => {
    const { id, name, team = TEAM_ID, timezone = "UTC", ...user } = state.workspace.user(args.user);
    return {
      user: {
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
        profile: { display_name: name, real_name: name },
      },
    };
  }),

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
