import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { ShownIncident } from "../../src/model/console.ts";
import { pipelineHref, webUrl } from "../lib/address.ts";
import { useNow } from "../lib/api.ts";
import { ago, plural } from "../lib/words.ts";
import { Card, Mark, Outside } from "../parts/basics.tsx";

const AT_FIRST = 3;

function Subject({ incident: { name, pipeline, link } }: { incident: ShownIncident }): JSX.Element {
  const url = webUrl(link);
  if (pipeline) return <a href={pipelineHref(pipeline)}>{name}</a>;
  return url ? <Outside url={url}>{name}</Outside> : <b>{name}</b>;
}

export function Incidents({ incidents }: { incidents: ShownIncident[] }): JSX.Element | null {
  const [all, showAll] = useState(false);
  useNow();
  if (incidents.length === 0) return null;
  const more = incidents.length > AT_FIRST && (
    <button onClick={() => showAll(!all)}>
      {all ? "Show fewer" : `Show ${incidents.length - AT_FIRST} more`}
    </button>
  );
  return (
    <Card title="Open incidents" tools={more}>
      <ul class="list">
        {incidents.slice(0, all ? undefined : AT_FIRST).map((incident) => (
          <li key={incident.id}>
            <Mark state={incident.kind === "late" ? "late" : "failed"} />
            <Subject incident={incident} />
            <span class="grow" title={incident.text}>
              {incident.text}
            </span>
            <small>
              {[
                incident.holdsUp.length > 0 && `Holds up ${plural(incident.holdsUp.length, "pipeline")}`,
                incident.acknowledged && "Acknowledged",
                ago(incident.openedAt),
              ]
                .filter(Boolean)
                .join(" · ")}
            </small>
          </li>
        ))}
      </ul>
    </Card>
  );
}
