import { join } from "node:path";
import { condaEnvironment } from "./conda.ts";

/** A Python with Django, pandas and a Postgres driver. It is the version that Airflow runs on. */
export async function djangoPython(): Promise<{ interpreter: string; packages: string }> {
  const bin = await condaEnvironment("django", ["python=3.13", "django", "pandas", "psycopg2"]);
  return { interpreter: join(bin, "python"), packages: join(bin, "../lib/python3.13/site-packages") };
}
