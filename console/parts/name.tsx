import type { JSX } from "preact";
import type { Listed } from "../../src/model/console.ts";
import { pipelineHref } from "../lib/address.ts";
import { Badge } from "./basics.tsx";

/** The first column of a list of pipelines. */
export function Name({ row, partition }: { row: Listed; partition: string | undefined }): JSX.Element {
  return (
    <div class="name">
      <a href={pipelineHref(row.name, { partition })} title={row.name}>
        {row.name}
      </a>
      {row.flags.map((flag) => (
        <Badge key={flag} state={flag} />
      ))}
      <small>{row.team}</small>
    </div>
  );
}
