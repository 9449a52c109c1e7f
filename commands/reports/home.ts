import type { View } from "@slack/web-api";
import { z } from "zod";
import { homeView } from "../../blocks/reports/home.ts";
import { Refusal } from "../../src/model/errors.ts";
import { home } from "../../src/operations/reports/home.ts";
import type { HomeContext } from "../toolkit/feature.ts";
import { wordsIn } from "./asked.ts";
import { readDayWords } from "./today.ts";

const stateSchema = z.object({ filter: z.string().max(200) });

export async function showHome(context: HomeContext): Promise<View> {
  const { services, actor, timezone } = context;
  const words = stateSchema.safeParse(context.state).data?.filter ?? "";
  try {
    const { filter } = await readDayWords(context, wordsIn(words));
    const [data, ...added] = await Promise.all([
      home(services, actor, { ...filter, zone: timezone }),
      ...services.extensions.map(async ({ slack }) => (await slack()).homeSection?.(context) ?? []),
    ]);
    return homeView(data, words, added);
  } catch (error) {
    // The team or partition that was picked may be gone, and that must not cost the whole page.
    if (words && error instanceof Refusal && error.code === "not_found")
      return showHome({ ...context, state: undefined });
    throw error;
  }
}
