import { Refusal } from "../../../model/errors.ts";
import { path } from "../client.ts";
import { WHY_OPTION } from "../run-arguments.ts";
import { localTime } from "../run-text.ts";
import { table } from "../print.ts";
import type { CliVerb } from "../verb.ts";

type Listed = Record<"id" | "pipeline" | "task" | "message" | "expiresAt", string>;

const DECISIONS = new Map([
  ["approve", "approved"],
  ["reject", "rejected"],
]);

export const approvalsVerb: CliVerb = {
  name: "approvals",
  arguments: "[answer] [id]",
  summary: "List the tasks that wait for approval; approve or reject one",
  options: WHY_OPTION,
  examples: ["approvals", 'approvals reject <id> --why "the totals are off"'],
  async run({ api, words: [answer, id], options: { why } }) {
    if (answer === undefined) {
      const data = await api.get<{ approvals: Listed[] }>("/v1/approvals");
      const rows = data.approvals.map((each) => [
        each.id,
        each.pipeline,
        each.task,
        localTime(each.expiresAt),
        each.message,
      ]);
      const heading = ["ID", "PIPELINE", "TASK", "EXPIRES", "ASKS"];
      return { data, text: rows.length > 0 ? table([heading, ...rows]) : "Nothing waits for approval." };
    }
    const decision = DECISIONS.get(answer.toLowerCase());
    if (!decision || !id)
      throw new Refusal("invalid", 'Write "approvals approve <id>" or "approvals reject <id>".');
    const data = await api.post<Listed>(path`/v1/approvals/${id}`, { decision, why });
    return { data, text: `${data.task} is ${decision}.` };
  },
};
