import { below } from "../../../platform/http-client.ts";
import { path } from "../client.ts";
import type { CliVerb } from "../verb.ts";

export const heartbeatVerbs: CliVerb[] = [
  {
    name: "ping-address",
    arguments: "<pipeline>",
    summary: "Make the secret address at which a job reports to its heartbeat",
    options: { "--replace": "make a new one, and stop the old one" },
    examples: ["ping-address nightly-backup"],
    async run({ api, words: [pipeline], options }) {
      const made = await api.post<{ path: string; url: string | null }>(
        path`/v1/heartbeats/${pipeline!}/address`,
        { replace: options.replace === true },
      );
      const url = made.url ?? below(api.base, made.path).href;
      return { data: { url }, text: url };
    },
  },
];
