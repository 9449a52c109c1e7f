import { PermanentError } from "../../../model/errors.ts";
import type { Json } from "../../../model/json.ts";
import { asText } from "../../../definitions/connections.ts";
import {
  basicAuthorization,
  below,
  type Reply,
  type Request,
  request,
} from "../../../platform/http-client.ts";
import type { HttpConnection, HttpOptions } from "./settings.ts";

const REDIRECTS = 5;

/** For a value put into an address, where it must stay one piece of the path or the query. */
export function escapeForUrl(text: string): string {
  // No encoding helps these two: every parser takes them as a step up the path.
  if (/^\.\.?$/.test(text))
    throw new PermanentError(`"${text}" cannot be part of an address. Send it under query.`);
  return encodeURIComponent(text);
}

export function searchOf(values: Record<string, Json>): string {
  const pairs = Object.entries(values).flatMap(([name, value]) =>
    [value].flat().map((item) => `${encodeURIComponent(name)}=${encodeURIComponent(asText(item))}`),
  );
  return pairs.join("&");
}

export function credentialsOf(connection: Partial<HttpConnection>): Record<string, string> {
  const { headers, token, username, password } = connection;
  const authorization = token ? `Bearer ${token}` : username && basicAuthorization(username, password);
  return { ...(authorization && { authorization }), ...headers };
}

/** The server that a task talks to. Its headers and credentials go to that origin and no other. */
export class Endpoint {
  readonly url: URL;
  readonly #base: string | undefined;
  readonly #headers: Record<string, string>;

  constructor({ url = "", query = {}, headers }: HttpOptions, connection?: HttpConnection) {
    this.#base = connection?.url;
    this.url = this.resolve(url);
    this.url.search = [this.url.search, searchOf(query)].filter(Boolean).join("&");
    if (connection && this.url.origin !== new URL(connection.url).origin) {
      throw new PermanentError(`The url leads to ${this.url.origin}, which is not the connection's server.`);
    }
    const all = Object.entries({ ...credentialsOf(connection ?? {}), ...headers });
    this.#headers = Object.fromEntries(all.map(([name, value]) => [name.toLowerCase(), String(value)]));
  }

  /** A path is added to the connection's address or, with no connection, is relative to the first request. */
  resolve(address: string): URL {
    if (this.#base && !/^https?:/i.test(address)) {
      return address ? below(this.#base, address.replace(/^(?![/?])/, "/")) : new URL(this.#base);
    }
    const url = URL.canParse(address, this.url?.href) ? new URL(address, this.url) : undefined;
    if (!url || !/^https?:$/.test(url.protocol))
      throw new PermanentError(`"${address}" is not a web address.`);
    if (url.username)
      throw new PermanentError("Put the user name and password in a connection, not in the url.");
    return url;
  }

  /**
   * Only a GET follows redirects: any other method would become a GET, or be sent twice. `seeOther` says that one of
   * them was a 303, so the reply is of another thing than was asked for.
   */
  async send(url: URL, options: Request, redirects = 0): Promise<Reply & { seeOther?: boolean }> {
    const headers = url.origin === this.url.origin ? { ...options.headers, ...this.#headers } : {};
    const reply = await request(url, { ...options, headers });
    const location = reply.header("location");
    const moved =
      location && reply.status >= 300 && reply.status < 400 && (options.method ?? "GET") === "GET";
    if (!moved || redirects >= REDIRECTS) return reply;
    const last = await this.send(new URL(location, url), options, redirects + 1);
    return { ...last, seeOther: last.seeOther || reply.status === 303 };
  }
}
