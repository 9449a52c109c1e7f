import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Router } from "express";
import { sendError } from "../http/errors.ts";

/** Where `npm run build` puts the browser code, each file gzipped. */
const BUILT = join(dirname(createRequire(import.meta.url).resolve("signalbox/package.json")), "dist/console");

/** Addresses in the page are relative, so that a proxy may serve it under a prefix. */
function page(path: string): string {
  const base = /^\/console$/i.test(path) ? "console/" : `./${"../".repeat(path.split("/").length - 3)}`;
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Signalbox</title>
<base href="${base}">
<link rel="icon" href="assets/icon.svg">
<link rel="stylesheet" href="assets/main.css">
<script type="module" src="assets/main.js"></script>
<body><noscript>The console needs JavaScript.</noscript></body>
</html>`;
}

/** The page and its files hold no data, so they need no sign-in. */
export function filesRouter(extensions: string[]): Router {
  return Router()
    .get("/assets/:file", (request, response) => {
      const { file } = request.params;
      const missing = (): void => sendError(response, "not_found", "The console has no such file.");
      const extension = /^extension-(\w+)/.exec(file)?.[1];
      if (!/^[\w-]+\.\w+$/.test(file) || (extension && !extensions.includes(extension))) return missing();
      const headers = { "Content-Encoding": "gzip", "Cache-Control": "no-cache" };
      response.type(file).sendFile(`${file}.gz`, { root: BUILT, headers, acceptRanges: false }, (error) => {
        if (!error || response.headersSent) return;
        response.type("json");
        missing();
      });
    })
    .get("/{*page}", (request, response) => {
      response.type("html").send(page(request.originalUrl.split("?")[0]!));
    });
}
