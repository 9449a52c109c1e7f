import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { djangoPython } from "../../scripts/platforms/django.ts";
import { startMarkets } from "../markets/setup.ts";
import { serverStorage } from "../support/database.ts";
import { writeFiles } from "../support/signalbox.ts";
import { projectOf, runTask } from "./project.ts";

const PAGE = readFileSync(new URL("../../docs/python.md", import.meta.url), "utf8");
/** The page's examples, by the file name in their first line. */
const shown = Object.fromEntries(
  [...PAGE.matchAll(/^```(?:ts|python)\n((?:#|\/\/) (\S+)\n.*?)^```/gms)].map(([, code, file]) => [
    file,
    code,
  ]),
);

const SITE = {
  "backoffice/settings.py": `
import os
from psycopg2.extensions import parse_dsn
options = parse_dsn(os.environ["DATABASE_URL"])
name = options.pop("dbname")
INSTALLED_APPS = ["depots"]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": name, "OPTIONS": options, "CONN_MAX_AGE": None}}
`,
  "depots/__init__.py": "",
  "depots/models.py": `
from django.db import connection, models

class Depot(models.Model):
    market = models.TextField(unique=True)
    timezone = models.TextField()
    area_km2 = models.FloatField(null=True)

def ask(query):
    with connection.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetchone()[0]

# As a site that loads its configuration from the database does.
IMPORTED_ON = ask("select pg_backend_pid()")
`,
  "depots/jobs.py": `
import os, numpy
from django.core.cache import cache
from django.db import connection, transaction
from django.utils import timezone
from depots.models import IMPORTED_ON, Depot, ask

def migrate():
    with connection.schema_editor() as editor:
        editor.create_model(Depot)

def depots():
    return list(Depot.objects.values())

def meddle():
    found = {
        "own": [ask("select pg_backend_pid()"), numpy.random.random()], "importedOn": IMPORTED_ON, "parent": os.getppid(),
        "state": [ask("show work_mem"), cache.get("left"), timezone.get_current_timezone_name(), Depot.objects.filter(timezone="left").count()],
    }
    ask("select set_config('work_mem', '77MB', false)")
    cache.set("left", 1)
    timezone.activate("Asia/Tokyo")
    transaction.set_autocommit(False)
    Depot.objects.create(market="left", timezone="left")
    return found
`,
};

const { interpreter } = await djangoPython();
const backoffice = await serverStorage();
const django = (name: string) => ({
  python: { call: `depots.jobs:${name}`, preload: ["django:setup", "pandas", "numpy.random"], venv: ".venv" },
  env: { DJANGO_SETTINGS_MODULE: "backoffice.settings", DATABASE_URL: { env: "BACKOFFICE_DATABASE_URL" } },
});
const jobs = projectOf({
  migrate: django("migrate"),
  depots: django("depots"),
  meddle: { ...django("meddle"), forEach: [1, 2, 3, 4, 5, 6], concurrency: 2 },
});
const { box, onboard, stop } = await startMarkets({
  env: { BACKOFFICE_DATABASE_URL: backoffice.env.DATABASE_URL },
  files: {
    ...SITE,
    ...shown,
    "pipelines/all.yml": jobs["pipelines/all.yml"],
    "pipelines/score.yml": /^```yaml\n(.*?)^```/ms.exec(PAGE)![1],
  },
});
afterAll(async () => {
  await stop();
  await backoffice.drop();
});
symlinkSync(join(interpreter, "../.."), join(box.dir, ".venv"));
let migrated: ReturnType<typeof runTask> | undefined;
const migrate = async () => expect((await (migrated ??= runTask(box, "migrate"))).error).toBeNull();

test("no connection, session setting, open transaction or cached value passes between tasks", async () => {
  await migrate();
  const { output, error } = await runTask(box, "meddle");
  expect(error).toBeNull();
  const found = output as any[];
  expect(new Set(found.map(({ parent }) => parent)).size).toBe(1);
  expect(new Set([found[0].importedOn, ...found.flatMap(({ own }) => own)]).size).toBe(13);
  expect(found.map(({ state }) => state)).toEqual(Array(6).fill(["4MB", null, "America/Chicago", 0]));
});

test("the documented onboarding step creates a depot", async () => {
  await migrate();
  const run = await onboard("Louisville");
  const step = (await box.tasks(Number(run.id)))["create-depot"];
  expect([step.error, run.state]).toEqual([null, "succeeded"]);
  const [depot, ...others] = (await runTask(box, "depots")).output as any[];
  expect(others).toEqual([]);
  expect(depot).toMatchObject({ market: "acme-louisville", timezone: "America/New_York" });
  expect(depot.area_km2).toBeGreaterThan(0);
  expect(step.output).toEqual({ depot: depot.id });
});

test("the documented pandas task works through its cities", async () => {
  await writeFiles(box.dir, { "data/2027-03-04.csv": "city,km\nBern,2\nGraz,3\nBern,4\n" });
  const { id } = await box.finished((await box.trigger("score-trips")).id);
  expect((await box.tasks(id)).score).toMatchObject({
    error: null,
    output: { cities: 2 },
    progress: { done: 2, total: 2, text: "cities" },
  });
  expect(existsSync(join(box.dir, "data/2027-03-04-Graz.csv"))).toBe(true);
});
