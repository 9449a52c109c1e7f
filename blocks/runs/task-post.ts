import type { Message } from "../../src/model/message.ts";
import { context, headlined } from "../layout.ts";
import { join, lines, link, md, mentions } from "../text.ts";

interface TaskPost {
  text: string;
  people: string[];
  link: { url: string; label: string } | undefined;
  run: { id: number; pipeline: string };
}

/** What a `slack` task says. It names its run, so that nobody takes it for Signalbox's own words. */
export function taskPost({ text, people, link: page, run }: TaskPost): Message {
  const body = lines([join([mentions(people), text], " "), page && link(page.url, page.label)]);
  return headlined(body, [context(md`${run.pipeline} · run ${run.id}`)]);
}
