import { z } from "zod";
import { checkMessageBlocks, checkView } from "../block-kit/surfaces.ts";
import { viewPayload } from "../payloads.ts";
import { SlackError } from "../faults.ts";
import { type Method, method, TIER } from "./method.ts";

const terms = { perMinute: TIER[4] };
const view = z.unknown();
const optional = z.string().optional();

export const viewMethods: Record<string, Method> = {
  "views.open": method(terms, { trigger_id: z.string(), view }, (state, args) => ({
    view: viewPayload(state, state.views.open(args.trigger_id, args.view)),
  })),

  "views.push": method(terms, { trigger_id: z.string(), view }, (state, args) => ({
    view: viewPayload(state, state.views.pushWithTrigger(args.trigger_id, args.view)),
  })),

  "views.update": method(
    terms,
    { view_id: optional, external_id: optional, hash: optional, view },
    (state, args) => {
      const current = state.views.find(args.view_id, args.external_id);
      return { view: viewPayload(state, state.views.update(current, args.view, args.hash)) };
    },
  ),

  "views.publish": method(terms, { user_id: z.string(), hash: optional, view }, (state, args) => {
    if (!state.app.homeTab) throw new SlackError("not_enabled");
    const { id } = state.workspace.user(args.user_id);
    return { view: viewPayload(state, state.views.publish(id, args.view, args.hash)) };
  }),

  "blocks.validate": method(
    { token: "none" },
    { blocks: z.unknown().optional(), view: z.looseObject({ type: z.enum(["modal", "home"]) }).optional() },
    (_state, args) => {
      if (args.view) checkView(args.view, args.view.type);
      else checkMessageBlocks(args.blocks);
      return {};
    },
  ),
};
