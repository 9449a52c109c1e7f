import type { AuditJson } from "../../http/routes/access.ts";
import { Refusal } from "../../../model/errors.ts";
import type { ApiToken } from "../../../operations/tables/api-tokens.ts";
import { path, type Wire } from "../client.ts";
import { momentOption, textOption, WHY_OPTION } from "../run-arguments.ts";
import { localTime } from "../run-text.ts";
import { table, listing } from "../print.ts";
import type { CliVerb, VerbCall, VerbResult } from "../verb.ts";

async function listTokens({ api }: VerbCall): Promise<VerbResult> {
  const data = await api.get<{ tokens: Wire<ApiToken>[] }>("/v1/tokens");
  const rows = data.tokens.map(({ name, scopes, createdAt, usedAt, expiresAt, revokedAt }) => [
    name,
    scopes.join(", "),
    localTime(createdAt),
    localTime(usedAt) || "never",
    localTime(expiresAt),
    localTime(revokedAt),
  ]);
  const heading = ["NAME", "SCOPES", "MADE", "LAST USED", "EXPIRES", "REVOKED"];
  return { data, text: listing(heading, rows, "There are no named tokens.") };
}

async function createToken(call: VerbCall, name: string): Promise<VerbResult> {
  const scopes = (textOption(call, "scopes") ?? "read").toLowerCase().match(/[^\s,]+/g);
  const body = { name, scopes, expiresAt: await momentOption(call, "expires"), why: call.options.why };
  const data = await call.api.post<Wire<ApiToken> & { token: string }>("/v1/tokens", body);
  console.error(`Made "${data.name}" (${data.scopes.join(", ")}). Keep it now: it cannot be shown again.`);
  return { data, text: data.token };
}

export const accessVerbs = (scopes: string[]): CliVerb[] => [
  {
    name: "audit",
    arguments: "[subject]",
    summary: "List who changed what, newest first",
    options: {
      "--actor <actor>": "such as slack:U123 or token:deploy",
      "--limit <count>": "how many (default 20)",
      "--cursor <cursor>": "go on from an earlier page",
    },
    examples: ["audit ingest-hourly", "audit --actor token:deploy"],
    async run({ api, words: [subject], options: { actor, limit, cursor } }) {
      const query = { subject, actor, limit, cursor };
      const data = await api.get<{ entries: Wire<AuditJson>[]; next: string | null }>("/v1/audit", query);
      if (data.entries.length === 0) return { data, text: "Nothing is recorded." };
      const rows = data.entries.map((row) => [
        localTime(row.at),
        row.actor,
        row.action,
        row.subject,
        row.runId,
        row.why,
      ]);
      const more = data.next ? `\nFor more, add --cursor ${data.next}` : "";
      return { data, text: table([["WHEN", "WHO", "DID", "TO", "RUN", "WHY"], ...rows]) + more };
    },
  },
  {
    name: "tokens",
    arguments: "[action] [name]",
    summary: "List, create or revoke API tokens",
    options: {
      "--scopes <scopes>": `with create: some of ${scopes.slice(0, -1).join(", ")} and ${scopes.at(-1)} (default: read)`,
      "--expires <time>": "with create: such as 90d or 2027-12-31 (default: never)",
      ...WHY_OPTION,
    },
    examples: ["tokens", "tokens create deploy --scopes run --expires 90d", "tokens revoke deploy"],
    async run(call) {
      const [action = "list", name] = call.words;
      if (action === "list") return listTokens(call);
      if (action === "create" && name) return createToken(call, name);
      if (action === "revoke" && name) {
        const data = await call.api.delete<Wire<ApiToken>>(path`/v1/tokens/${name}`, {
          why: call.options.why,
        });
        return { data, text: `Revoked "${data.name}".` };
      }
      throw new Refusal("invalid", 'Write "tokens", "tokens create <name>" or "tokens revoke <name>".');
    },
  },
  {
    name: "rotate-key",
    summary: "Encrypt every stored secret again under the server's SIGNALBOX_SECRET_KEY",
    options: WHY_OPTION,
    async run({ api, options: { why } }) {
      const data = await api.post<{ resealed: number }>("/v1/secrets/rotate", { why });
      return {
        data,
        text: `Secrets encrypted again: ${data.resealed}. SIGNALBOX_PREVIOUS_SECRET_KEY can now be removed.`,
      };
    },
  },
];
