import type { KubernetesClient } from "./client.ts";
import { MAIN } from "./settings.ts";

/** How far a container's log has been read. The kubelet can only be asked for the lines since a whole second. */
export type LogCursor = {
  /** The second to ask from. */
  since: string;
  /** How many lines of that answer have been taken, and the latest time among them. */
  taken: number;
  latest: string;
};

const PAGE_BYTES = 16 * 1024 * 1024;
const STAMPED = /^(\d{4}-\d\d-\d\dT[\d:]{8})(?:\.(\d+))?(Z|[+-]\d\d:\d\d) /;

const secondOf = (milliseconds: number): string => new Date(milliseconds).toISOString().slice(0, 19);
const shifted = (time: string, seconds: number): string =>
  secondOf(Date.parse(`${time.slice(0, 19)}Z`) + seconds * 1000);

/** What is new in an answer with timestamps. A line with no end yet is left for later, unless the log is `whole`. */
export function newLines(
  answer: string,
  cursor: LogCursor | undefined,
  whole: boolean,
): { text: string; cursor: LogCursor | undefined } {
  const lines = (whole ? answer : answer.slice(0, answer.lastIndexOf("\n") + 1)).split(/(?<=\n)/);
  const times: string[] = [];
  let [text, latest, toSkip] = ["", cursor?.latest ?? "", cursor?.taken ?? 0];
  for (const line of lines) {
    const [stamp, second, fraction = "", zone] = STAMPED.exec(line) ?? [];
    // The kubelet's own remarks, such as that it has lost the log, have no time.
    if (!stamp) continue;
    // In UTC and of one width, so that times compare as text. A Date would lose the nanoseconds.
    const time = `${zone === "Z" ? second : secondOf(Date.parse(second! + zone))}.${fraction.padEnd(9, "0")}`;
    times.push(time);
    // After the log is rotated, the lines that were taken are no longer in the answer.
    if (toSkip > 0 && time <= cursor!.latest) toSkip -= 1;
    else [text, toSkip] = [text + line.slice(stamp.length), 0];
    if (time > latest) latest = time;
  }
  if (!text) return { text, cursor };
  // A second early, since the two output streams are stamped apart and may be written out of order.
  const since = [shifted(latest, -1), cursor?.since ?? ""].sort()[1]!;
  return { text, cursor: { since, taken: times.filter((time) => time >= since).length, latest } };
}

/** The main container's log after the cursor, a page at a time. */
export async function* readLog(
  client: Pick<KubernetesClient, "log">,
  pod: string,
  from: LogCursor | undefined,
  ended: boolean,
): AsyncGenerator<{ text: string; cursor: LogCursor }> {
  for (let cursor = from, more = true; more;) {
    const sinceTime = cursor && `${cursor.since}Z`;
    const answer = await client.log(pod, MAIN, { sinceTime, timestamps: true, limitBytes: PAGE_BYTES });
    more = Buffer.byteLength(answer) >= PAGE_BYTES;
    let page = newLines(answer, cursor, ended && !more);
    if (more && !page.text) {
      // A page holds nothing new, so the only way on is to the next second.
      const latest = page.cursor?.latest ?? newLines(answer, undefined, true).cursor?.latest;
      if (!latest) return;
      const since = shifted([latest, cursor?.since ?? ""].sort()[1]!, 1);
      page = { text: "… lines left out, as they came too fast …\n", cursor: { since, taken: 0, latest } };
    }
    cursor = page.cursor;
    if (page.text) yield { text: page.text, cursor: cursor! };
  }
}
