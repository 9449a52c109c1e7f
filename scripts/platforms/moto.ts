import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort } from "../servers.ts";
import { condaEnvironment } from "./conda.ts";
import { startDaemon } from "./daemon.ts";

/** moto, an AWS stand-in that is good for the shape of requests, on loopback. */
export async function startMoto(): Promise<{ url: string; stop(): Promise<void> }> {
  const bin = await condaEnvironment("moto", ["python=3.12", "moto", "flask", "flask-cors", "boto3"]);
  const port = String(await freePort());
  const url = `http://127.0.0.1:${port}`;
  const moto = startDaemon([join(bin, "moto_server"), "-H", "127.0.0.1", "-p", port], tmpdir(), {
    AWS_EC2_METADATA_DISABLED: "true",
  });
  await moto.until(async () => {
    const reply = await fetch(`${url}/moto-api/config`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ lambda: { use_docker: false } }),
    });
    return reply.ok;
  });
  return { url, stop: () => moto.stop() };
}
