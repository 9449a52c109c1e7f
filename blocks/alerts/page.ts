import type { IncidentDetail } from "../../src/model/incident.ts";
import { clip, wellFormed } from "../../src/model/text/words.ts";
import { slash, withSuffix } from "../environment.ts";
import { clipMiddle, plainOf } from "../text.ts";
import { incidentLines } from "./incident-lines.ts";

/** PagerDuty takes 1,024 characters, but a text message or a phone call gives far fewer. */
const SUMMARY_CHARACTERS = 200;
const ERROR_CHARACTERS = 4000;
const FIELD_CHARACTERS = 200;

/** The part of a trigger, in PagerDuty's Events API v2, that describes the incident. */
export function incidentPage(detail: IncidentDetail, key: string, suffix: string | undefined): object {
  const { id, kind, name, task, team, error, openedAt, deadlines, runbook, link } = detail;
  const story = incidentLines(detail).map(plainOf);
  const summary = `${suffix ? `[${suffix}] ` : ""}${story.slice(0, 2).join(" · ").replace(/\s+/g, " ")}`;
  const short = (text: string | null | undefined): string | undefined =>
    text ? wellFormed(clip(text, FIELD_CHARACTERS)) : undefined;
  const links = Object.entries({ Runbook: runbook, Source: link });
  return {
    client: "Signalbox",
    payload: {
      // PagerDuty's webhooks often have no key, but always have the title.
      summary: `${wellFormed(clip(summary, SUMMARY_CHARACTERS))} [${key}]`,
      source: short(name) ?? "Signalbox",
      // A service may treat anything lower as not worth waking someone for.
      severity: deadlines.some(({ state }) => state === "missed") ? "critical" : "error",
      timestamp: openedAt.toISOString(),
      component: short(task),
      group: short(team),
      class: kind,
      custom_details: {
        incident: story.join("\n"),
        error: wellFormed(clipMiddle(error, ERROR_CHARACTERS)),
        slack: withSuffix(`${slash("pipelines", "incidents")} ${id}`, suffix),
      },
    },
    links: links.flatMap(([text, href]) => (href && /^https?:\/\//.test(href) ? { href, text } : [])),
  };
}
