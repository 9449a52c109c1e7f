import { Pool } from "undici";

/** The body is sent as JSON, unless it is a Blob. */
export type Api = <Reply>(method: string, path: string, body?: unknown) => Promise<Reply>;

/** A light client with kept-alive connections: the driver shares its cores with what it measures. */
export function apiAt(url: string, token = ""): Api {
  const pool = new Pool(url, { connections: 100 });
  const authorization = `Bearer ${token}`;
  return async <Reply>(method: string, path: string, body?: unknown) => {
    const content =
      body instanceof Blob
        ? { headers: { authorization, "content-type": body.type }, body: await body.text() }
        : { headers: { authorization, "content-type": "application/json" }, body: JSON.stringify(body) };
    const response = await pool.request({ method, path, ...content });
    const text = await response.body.text();
    if (response.statusCode >= 400) throw new Error(`${method} ${path} gave ${response.statusCode}: ${text}`);
    return (String(response.headers["content-type"]).includes("json") ? JSON.parse(text) : text) as Reply;
  };
}
