import { clip } from "../../model/text/words.ts";

/** Slack closes a Socket Mode connection on a frame over 20,480 bytes. The envelope takes a little of that. */
const ROOM = 20_000;

const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

export function fitsAcknowledgement(payload: unknown): boolean {
  return bytesOf(payload) <= ROOM;
}

/** As many of the first items as an acknowledgement can carry. */
export function thoseThatFit<Item>(items: Item[]): Item[] {
  let bytes = 0;
  return items.filter((item) => (bytes += bytesOf(item) + 1) <= ROOM);
}

/** Every field keeps its error. With very many, each is shorter. */
export function fieldErrors(fields: [id: string, problem: string][], length = 500): Record<string, string> {
  const errors = Object.fromEntries(fields.map(([id, problem]) => [id, clip(problem, length)]));
  return fitsAcknowledgement(errors) || length < 10 ? errors : fieldErrors(fields, Math.floor(length / 2));
}
