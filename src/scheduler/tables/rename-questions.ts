// Tables: rename_questions. A row asks whether a pipeline is a removed one under a new name.
import type { LikelyRename, RenameQuestion } from "../../model/renames.ts";
import type { Sql } from "../../platform/storage/database.ts";

export function insertQuestion(sql: Sql, { from, to, pastSlots }: LikelyRename): Promise<unknown> {
  const text = "insert into rename_questions (pipeline, former, past_slots) values ($1, $2, $3)";
  return sql.query(text, [to, from, pastSlots]);
}

export async function loadQuestion(sql: Sql, id: number): Promise<RenameQuestion | undefined> {
  return (await sql.query<RenameQuestion>("select * from rename_questions where id = $1", [id]))[0];
}

export function openQuestions(sql: Sql): Promise<RenameQuestion[]> {
  return sql.query("select * from rename_questions where answer is null order by id");
}

/** Its messages are then brought up to date. */
export function closeQuestions(
  sql: Sql,
  pipelines: string[],
  answer: NonNullable<RenameQuestion["answer"]>,
  by: string,
): Promise<RenameQuestion[]> {
  return sql.query(
    `update rename_questions set answer = $2, answered_by = $3, announced = false
     where pipeline = any ($1) and answer is null returning *`,
    [pipelines, answer, by],
  );
}

export function claimUnannouncedQuestions(sql: Sql): Promise<RenameQuestion[]> {
  return sql.query(
    `update rename_questions set announced = true
     where id in (select id from rename_questions where not announced for update skip locked) returning *`,
  );
}

/** The people and channels that have a message with the question. */
export function saveAsked(sql: Sql, id: number, asked: string[]): Promise<unknown> {
  return sql.query("update rename_questions set asked = $2 where id = $1", [id, asked]);
}
