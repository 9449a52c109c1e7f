/** Calls the HTTP API as a program would. `token: null` sends none; a string or Buffer body is sent as it is. */
export function apiOf(server: { url: string; token: string | null }) {
  return async (method: string, path: string, body?: unknown, token = server.token) => {
    const response = await fetch(server.url + path, {
      method,
      headers: token === null ? {} : { authorization: `Bearer ${token}` },
      body: typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body),
    });
    const isJson = response.headers.get("content-type")?.includes("json");
    // oxlint-disable-next-line typescript/no-explicit-any
    return { status: response.status, body: (await (isJson ? response.json() : response.text())) as any };
  };
}
