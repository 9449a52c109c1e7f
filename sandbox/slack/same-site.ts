import type { RequestHandler } from "express";

const LOOPBACK_NAMES = ["127.0.0.1", "localhost"];

/**
 * The page acts as any user without signing in, so no other site open in the same browser may reach it.
 * Checking the host's name also defeats DNS rebinding. Following a link to the page itself is allowed.
 */
export const sameSiteOnly: RequestHandler = (request, response, next) => {
  const origin = request.get("origin");
  const fromElsewhere =
    (origin !== undefined && origin !== `http://${request.get("host")}`) ||
    ["cross-site", "same-site"].includes(request.get("sec-fetch-site") ?? "");
  const opensPage = request.method === "GET" && request.path === "/";
  if (!LOOPBACK_NAMES.includes(request.hostname) || (fromElsewhere && !opensPage)) {
    response
      .status(403)
      .type("text")
      .send("The sandbox answers only its own page, on 127.0.0.1 or localhost.");
    return;
  }
  response.set({
    "content-security-policy":
      "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "x-content-type-options": "nosniff",
  });
  next();
};
