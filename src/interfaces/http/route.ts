import type { ZodObject, ZodType, z } from "zod";
import type { Actor } from "../../model/permissions.ts";
import type { Services } from "../../services.ts";

type ParamNames<Path extends string> = Path extends `${string}:${infer Rest}`
  ? Rest extends `${infer Name}/${infer Tail}`
    ? Name | ParamNames<Tail>
    : Rest
  : never;

export interface Call<Path extends string = string, Query = unknown, Body = unknown> {
  services: Services;
  actor: Actor;
  params: Record<ParamNames<Path>, string>;
  query: Query;
  body: Body;
  header: (name: string) => string | undefined;
}

/** One call of the API. Its schemas check the request and make the OpenAPI document. */
export interface Route<
  Path extends string = string,
  Query extends ZodObject = ZodObject,
  Body extends ZodType = ZodType,
> {
  method: "get" | "post" | "put" | "patch" | "delete";
  path: Path;
  summary: string;
  query?: Query;
  body?: Body;
  /** The body is a file of this media type, and arrives as a Buffer. */
  upload?: string;
  /** Bytes of body, where the usual limit is too small. */
  limit?: number;
  /** Describes the reply; it is not checked at run time. */
  reply?: ZodType;
  /** Needs no API token: the handler must check a credential of its own. Its actor may do nothing. */
  open?: boolean;
  /** Returns what to send as JSON, or a `Download`. */
  handle(call: Call<Path, z.output<Query>, z.output<Body>>): Promise<unknown>;
}

export function route<Path extends string, Query extends ZodObject, Body extends ZodType>(
  definition: Route<Path, Query, Body>,
): Route {
  return definition as Route;
}

/** A reply that is not JSON. */
export class Download {
  readonly mediaType: string;
  readonly content: string | Buffer | AsyncIterable<Buffer>;
  /** Has a browser save it. */
  readonly fileName: string | undefined;

  constructor(mediaType: string, content: Download["content"], fileName?: string) {
    this.fileName = fileName;
    this.mediaType = mediaType;
    this.content = content;
  }
}
