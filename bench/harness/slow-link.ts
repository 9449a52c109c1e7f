// A program: passes connections on to a port of 127.0.0.1, late. Its arguments are its own port, that port and milliseconds.
import { connect, createServer } from "node:net";

const [own, target, delay] = process.argv.slice(2).map(Number) as [number, number, number];

createServer({ noDelay: true }, (client) => {
  const server = connect({ host: "127.0.0.1", port: target, noDelay: true });
  // Timers of one length fire in the order that they were set, so the bytes keep theirs.
  client.on("data", (bytes) => setTimeout(() => server.write(bytes), delay));
  client.on("close", () => setTimeout(() => server.end(), delay)).on("error", () => {});
  server.on("error", () => client.destroy()).pipe(client);
}).listen(own, "127.0.0.1");
