import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import type { Server } from "node:http";
import { type WebSocket, WebSocketServer } from "ws";
import type { Payload } from "../payloads.ts";
import { SlackError } from "../faults.ts";
import { APP_ID } from "../workspace.ts";
import type { Transport } from "./courier.ts";

const MOST_SOCKETS = 10;
/** Slack closes the socket with code 1009 on a longer frame. */
const LONGEST_FRAME = 20_480;

export class SocketMode {
  readonly #server: WebSocketServer;
  readonly #acks = new EventEmitter();
  #turn = 0;

  constructor(server: Server, path: string) {
    this.#server = new WebSocketServer({ server, path, maxPayload: LONGEST_FRAME });
    this.#server.on("connection", (socket) => this.#greet(socket));
  }

  get sockets(): WebSocket[] {
    return [...this.#server.clients].filter((socket) => socket.readyState === socket.OPEN);
  }

  /** Sockets take turns, so that an app which keeps state in one replica is found out. */
  readonly send: Transport = async ({ type, payload, retry }, signal) => {
    const socket = this.sockets[this.#turn++ % this.sockets.length];
    if (!socket) throw new SlackError("dispatch_failed", ["the app is not connected"]);
    const envelope_id = randomUUID();
    const extra =
      type === "events_api"
        ? { accepts_response_payload: false, retry_attempt: retry, retry_reason: retry > 0 ? "timeout" : "" }
        : { accepts_response_payload: true };
    socket.send(JSON.stringify({ envelope_id, type, payload, ...extra }));
    const [ack] = (await once(this.#acks, envelope_id, { signal })) as [Payload?];
    return ack ?? {};
  };

  async connected(count: number): Promise<void> {
    while (this.sockets.length < count) await once(this.#server, "connection");
  }

  drop(): void {
    for (const socket of this.#server.clients) socket.terminate();
  }

  /** Says goodbye first, since an app logs an error for a socket that is cut. */
  async close(): Promise<void> {
    const signal = AbortSignal.timeout(500);
    for (const socket of this.sockets) socket.close(1001);
    await Promise.allSettled([...this.#server.clients].map((socket) => once(socket, "close", { signal })));
    this.drop();
  }

  /** What Slack does every few hours: asks the app to open a new socket. */
  refresh(): void {
    for (const socket of this.sockets)
      socket.send(JSON.stringify({ type: "disconnect", reason: "refresh_requested" }));
  }

  #greet(socket: WebSocket): void {
    socket.on("error", () => socket.terminate());
    if (this.sockets.length > MOST_SOCKETS)
      return socket.send(JSON.stringify({ type: "disconnect", reason: "too_many_websockets" }), () =>
        socket.close(),
      );
    socket.on("message", (data: Buffer) => {
      const ack = JSON.parse(data.toString()) as { envelope_id: string; payload?: Payload };
      this.#acks.emit(ack.envelope_id, ack.payload);
    });
    const hello = {
      type: "hello",
      num_connections: this.sockets.length,
      connection_info: { app_id: APP_ID },
    };
    socket.send(JSON.stringify(hello));
  }
}
