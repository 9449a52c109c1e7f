import type { Request, Response } from "express";
import { later, MINUTE, SECOND } from "../../model/clock.ts";
import type { Actor } from "../../model/permissions.ts";
import { ENVIRONMENT_TOKEN } from "../../operations/access/credentials.ts";
import { SESSION_LASTS, signedIn, signOut } from "../../operations/console/sign-in.ts";
import type { Services } from "../../services.ts";

/** An open page asks every second, so a session that was found good is not looked up again for this long. */
const TRUSTED_FOR = MINUTE;

/** Who holds a request's cookie. */
export class Sessions {
  readonly #services: Services;
  readonly #cookie: string;
  readonly #trusted = new Map<string, { actor: Actor; until: Date }>();

  /** Cookies ignore the port, so each installation on a host names its own. */
  constructor(services: Services, installation: string) {
    this.#services = services;
    this.#cookie = `signalbox-${installation}`;
  }

  async actorOf(request: Request): Promise<Actor | undefined> {
    const secret = this.#secretOf(request);
    if (!secret) return undefined;
    const now = this.#services.clock.now();
    const known = this.#trusted.get(secret);
    if (known && now < known.until) return known.actor;
    for (const [key, { until }] of this.#trusted) if (until <= now) this.#trusted.delete(key);
    const actor = await signedIn(this.#services, secret);
    // A named token is revoked at once, here as in the API.
    if (actor && (actor.kind === "slack" || actor.id === ENVIRONMENT_TOKEN))
      this.#trusted.set(secret, { actor, until: later(now, TRUSTED_FOR) });
    return actor;
  }

  begin(request: Request, response: Response, secret: string): void {
    this.#setCookie(request, response, secret, SESSION_LASTS);
  }

  async end(request: Request, response: Response): Promise<void> {
    const secret = this.#secretOf(request) ?? "";
    await signOut(this.#services, secret);
    this.#trusted.delete(secret);
    this.#setCookie(request, response, "", 0);
  }

  #secretOf(request: Request): string | undefined {
    return new RegExp(`(?:^|; *)${this.#cookie}=([\\w-]{43})(?:;|$)`).exec(request.headers.cookie ?? "")?.[1];
  }

  /** With no Path, it goes only to the folder of the call that set it, under whatever prefix a proxy adds. */
  #setCookie({ headers }: Request, response: Response, value: string, lasts: number): void {
    const address = headers.origin ?? this.#services.env.SIGNALBOX_PUBLIC_URL ?? "";
    const secure = address.startsWith("https:") ? "; Secure" : "";
    response.set(
      "Set-Cookie",
      `${this.#cookie}=${value}; Max-Age=${lasts / SECOND}; HttpOnly; SameSite=Strict${secure}`,
    );
  }
}
