import type { Rotation } from "../../../platform/tables/secrets.ts";
import type { AuditJson } from "../../http/routes/access.ts";
import { Refusal } from "../../../model/errors.ts";
import type { ApiToken } from "../../../operations/tables/api-tokens.ts";
import { path, type Wire } from "../client.ts";
import { momentOption, PAGE_OPTIONS, textOption, WHY_OPTION } from "../run-arguments.ts";
import { localTime } from "../run-text.ts";
import { listing, lines } from "../print.ts";
import type { CliVerb, VerbCall, VerbResult } from "../verb.ts";
import { some } from "../../../model/text/words.ts";

async function listTokens({ api }: VerbCall): Promise<VerbResult> {
  const data = await api.get<{ tokens: Wire<ApiToken>[] }>("/v1/tokens");
  const rows = data.tokens.map(({ name, scopes, project, createdAt, usedAt, expiresAt, revokedAt }) => [
    name,
    `${scopes.join(", ")}${project ? ` (${project})` : ""}`,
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
  const body = {
    name,
    scopes,
    project: call.options.project,
    expiresAt: await momentOption(call, "expires"),
    why: call.options.why,
  };
  const data = await call.api.post<Wire<ApiToken> & { token: string }>("/v1/tokens", body);
  console.error(`Made "${data.name}" (${data.scopes.join(", ")}). Keep it now: it cannot be shown again.`);
  return { data, text: data.token };
}

export const accessVerbs = (scopes: string[]): CliVerb[] => [
  {
    name: "console",
    summary: "Print a private link that signs you in to the web console, once",
    async run({ api }) {
      const link = await api.post<{ path: string; url: string | null; expiresAt: string }>(
        "/v1/console/links",
      );
      const url = link.url ?? api.base.replace(/\/+$/, "") + link.path;
      return { data: { url, expiresAt: link.expiresAt }, text: url };
    },
  },
  {
    name: "audit",
    arguments: "[subject]",
    summary: "List who changed what, newest first",
    options: { "--actor <actor>": "such as slack:U123 or token:deploy", ...PAGE_OPTIONS },
    examples: ["audit ingest-hourly", "audit --actor token:deploy"],
    async run({ api, words: [subject], options: { actor, limit, cursor } }) {
      const query = { subject, actor, limit, cursor };
      const data = await api.get<{ entries: Wire<AuditJson>[]; next: string | null }>("/v1/audit", query);
      const rows = data.entries.map(({ at, actor, action, subject, runId, why }) => {
        return [localTime(at), actor, action, subject, runId, why];
      });
      const text = listing(["WHEN", "WHO", "DID", "TO", "RUN", "WHY"], rows, "Nothing is recorded.");
      return { data, text: lines(text, data.next && `For more, add --cursor ${data.next}`) };
    },
  },
  {
    name: "tokens",
    arguments: "[action] [name]",
    summary: "List, create or revoke API tokens",
    options: {
      "--scopes <scopes>": `with create: some of ${some(scopes, Infinity)} (default: read)`,
      "--project <project>": "with create: the only project that it may deploy and run",
      "--expires <time>": "with create: such as 90d or 2027-12-31 (default: never)",
      ...WHY_OPTION,
    },
    examples: [
      "tokens",
      "tokens create deploy --scopes run --expires 90d",
      "tokens create analytics-ci --scopes deploy --project analytics",
      "tokens revoke deploy",
    ],
    async run(call) {
      const [action = "list", name] = call.words;
      if (action === "list") return listTokens(call);
      if (action === "create" && name) return createToken(call, name);
      if (action === "revoke" && name) {
        const { why } = call.options;
        const data = await call.api.delete<Wire<ApiToken>>(path`/v1/tokens/${name}`, { why });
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
      const data = await api.post<Rotation>("/v1/secrets/rotate", { why });
      const done = `Secrets encrypted again: ${data.resealed}.`;
      if (!data.unopened) return { data, text: `${done} SIGNALBOX_PREVIOUS_SECRET_KEY can now be removed.` };
      const unnamed = data.unopened - data.unopenedRows.length;
      const lines = [
        `${done} Left as they are, since neither key opens them: ${data.unopened}.`,
        ...data.unopenedRows.map((row) => `  ${row}`),
        ...(unnamed > 0 ? [`  and ${unnamed} more`] : []),
        "Restart with the key they were stored under as SIGNALBOX_PREVIOUS_SECRET_KEY and run this again, or enter them afresh.",
      ];
      return { data, text: lines.join("\n"), failed: true };
    },
  },
];
