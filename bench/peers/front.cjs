const { randomUUID } = require("node:crypto");
const { createServer } = require("node:http");

/** Gives a peer whose client is a library the HTTP front that the others have. */
exports.serveRuns = function serveRuns({ start, resultOf }) {
  const open = [];
  async function answer(url) {
    if (url === "/settle") for (const handle of open.splice(0)) await resultOf(handle);
    if (!url.startsWith("/runs/")) return "";
    const id = randomUUID();
    open.push(await start(url.slice("/runs/".length), id));
    return id;
  }
  return createServer(({ url }, response) => {
    answer(url).then(
      (text) => response.end(text),
      (error) => response.writeHead(500).end(String(error)),
    );
  }).listen(Number(process.env.PORT), "127.0.0.1");
};
