import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { parse } from "yaml";
import { scheduleOf } from "../../src/launch/import/crontab/schedule.ts";
import { nameOf } from "../../src/launch/import/crontab/script.ts";
import { runCli } from "../support/cli.ts";
import { startTestSignalbox } from "../support/signalbox.ts";

const root = mkdtempSync(join(tmpdir(), "signalbox-crontab-"));
afterAll(() => rmSync(root, { recursive: true }));

async function imported(text: string | Buffer, flags = "--timezone UTC", dir = mkdtempSync(`${root}/`)) {
  writeFileSync(join(dir, "crontab"), text);
  const result = await runCli({ SIGNALBOX_DIR: dir }, `import crontab ${dir}/crontab ${flags}`.trim());
  const paths = result.err ? [] : readdirSync(join(dir, "pipelines")).map((name) => `pipelines/${name}`);
  const files = Object.fromEntries(paths.map((path) => [path, readFileSync(join(dir, path), "utf8")]));
  const definitions = Object.values(files).map((each) => parse(each));
  return { ...result, dir, files, pipelines: Object.fromEntries(definitions.map((d) => [d.name, d])) };
}

const CRONTAB = `MAILTO=ops@example.com
REGION = "north east"
# m h dom mon dow command
# Nightly backup
30 2 * * * /opt/bin/backup.sh --to "$REGION/$(date +\\%F)"

CRON_TZ=Japan
SHELL=/bin/bash
MAILTO=""
PGPASSWORD=hunter2
@midnight cd /srv/app && python3 manage.py send_digest
@reboot /opt/bin/agent
`;

test("each job becomes a pipeline with the variables and zone above it", async () => {
  const { code, out, files, pipelines, dir } = await imported(CRONTAB, "--timezone berlin");
  expect(files["pipelines/backup.yml"]).toContain(`# Imported from crontab, line 5.
name: backup
description: Nightly backup
schedule: "30 2 * * *"
timezone: Europe/Berlin
catchup: none
alerts:
  email: [ops@example.com]
warnings: each
tasks:
  run:
    script:
      run: |-
        cd ~
        /opt/bin/backup.sh --to "$REGION/$(date +%F)"
      shell: /bin/sh
    env:
      REGION: north east
    onPrint: warn
`);
  expect(pipelines["send-digest"]).toEqual({
    name: "send-digest",
    schedule: "@daily",
    timezone: "Asia/Tokyo",
    catchup: "none",
    tasks: {
      run: {
        script: "cd /srv/app && python3 manage.py send_digest",
        env: { REGION: "north east", PGPASSWORD: { env: "PGPASSWORD" } },
      },
    },
  });
  expect(out).toMatch(/PGPASSWORD looks like a secret[^]*Line 12 is left out: @reboot/);
  expect(out + JSON.stringify(files)).not.toContain("hunter2");
  expect([code, (await runCli({ SIGNALBOX_DIR: dir }, "validate")).code]).toEqual([0, 0]);
});

test("a file saved on Windows gives the same, and a second import overwrites nothing", async () => {
  const { files, dir } = await imported(`\uFEFF${CRONTAB.replaceAll("\n", " \r\n")}`);
  expect(files).toEqual((await imported(CRONTAB)).files);
  const again = await imported(CRONTAB.replace("30 2", "0 4"), "--timezone UTC", dir);
  expect([again.files, again.out]).toEqual([files, expect.stringContaining("kept  backup")]);
});

test("a line that cannot be read is named, and the others are written", async () => {
  const { code, out, pipelines } = await imported(
    "61 * * * * /a\nexport X=1\n*/5 * * * * * /b\n0 0 */2 * 1 /c\n0 1 * * * /d\n0 2 * * * /d\n0 3 * * /e f",
    "--prefix web",
  );
  expect([code, Object.keys(pipelines).sort()]).toEqual([1, ["web-d", "web-d-2"]]);
  expect(out.match(/Line \d/g)).toEqual(["Line 1", "Line 2", "Line 3", "Line 4", "Line 7"]);
  expect(out).toContain("this machine's zone");
});

test("a guard that cron let fail in silence is pointed out", async () => {
  const { files } = await imported("44 3 1-7 * * test $(date +\\%u) -eq 1 && /a\n@daily cd /x && /b");
  expect(Object.values(files).filter((text) => text.includes("opening test"))).toHaveLength(1);
});

test("a line that relied on cron mailing its words is pointed out", async () => {
  const lines = '@daily /a || echo "stalled?"\n@yearly /bin/echo Renew the licence\n';
  const { files } = await imported(
    `${lines}@daily /b || echo failed >> log\nMAILTO=""\n@daily /c || echo no`,
  );
  const noted = Object.keys(files).filter((path) => /mailed/.test(files[path]!));
  expect(noted.sort()).toEqual(["pipelines/a.yml", "pipelines/echo.yml"]);
  expect(files["pipelines/a.yml"]).toContain("makes a failure succeed");
});

test("a user's name is told from a program, or asked about", async () => {
  const system = await imported("17 * * * * root cd / && run-parts /etc/cron.hourly");
  expect(system.pipelines["cron-hourly"].tasks.run.script.run).toBe("cd / && run-parts /etc/cron.hourly");
  const doubtful = "0 1 * * * deploy /opt/tidy";
  expect((await imported(doubtful)).err).toMatch(/"deploy" could be a user or a program/);
  expect(Object.keys((await imported(doubtful, "--format system")).pipelines)).toEqual(["tidy"]);
});

test.each([
  ["@daily /a\n@daily \x1b[1m/b", /Line 2 holds a control character/],
  ["# nothing\n", /no job to import/],
  [Buffer.from("\uFEFF@daily /a", "utf16le"), /UTF-8/],
  ["#\n".repeat(20_000), /10000 lines/],
  ["#".repeat(2_000_000), /larger than 1 MiB/],
])("what is no crontab is refused: %#", async (text, cause) => {
  expect(await imported(text)).toMatchObject({ code: 1, err: expect.stringMatching(cause) });
});

test.each([
  ["00 01 * * Sunday", "00 01 * * sun"],
  ["0 0 * * fri-sun", "0 0 * * 0,5,6"],
  ["0,0-2 0 * * 0,7", "0,1,2 0 * * 0"],
  ["0 0 */1 * 1", "0 0 * * 1"],
  ["0 0 8-14 * */7", "0 0 * * 0#2"],
  ["0 0 1,15 * 5", "0 0 1,15 * 5"],
  ["10~40 ~ * * *", "10 0 * * *"],
])("cron's %s is %s", (written, schedule) => expect(scheduleOf(written, () => {})).toBe(schedule));

test.each([
  ["flock -n /tmp/a.lock nice -n 10 /usr/bin/php8.2 /srv/syncOrders.php >> /var/log/a 2>&1", "sync-orders"],
  ["test -x /usr/bin/certbot && TERM=dumb certbot renew -q", "certbot-renew"],
  ["V=$(python -V | awk '{print $2}') pip freeze > `date +\\%F`", "pip-freeze"],
  ["flock -w 5 /var/lock/mail .venv/bin/python manage.py send_mail", "send-mail"],
  ["docker compose -f /srv/prod.yml run --rm web python manage.py clearsessions", "clearsessions"],
  ["docker exec -u www-data cloud php /var/www/cron.php", "cron"],
  ["sudo -u app /srv/bin/rotate", "rotate"],
  ["docker system prune -f", "docker-system"],
  ["/opt/归档", "job"],
])("%s is called %s", (command, name) => expect(nameOf(command)).toBe(name));

test("the commands do what they did under cron", async () => {
  const home = mkdtempSync(`${root}/`);
  const jobs = {
    input: [String.raw`cat > input%Dear $USER,%%100\% \n done%`, "Dear $USER,\n\n100% \\n done\n"],
    escaped: [String.raw`printf '\%s' "$TEXT" > escaped # 5% more`, "{{ date }} {% if %} # no comment"],
    whole: ["echo `printf %s kept` > whole", "kept\n"],
    nested: ["echo $(printf %s kept) > nested", "kept\n"],
    list: ["false; echo on > list", "on\n"],
    pipe: ["false | cat && echo piped &> pipe", "piped\n"],
    background: ["(sleep 1.2; echo late > background) &", "late\n"],
  };
  const lines = Object.values(jobs).map(([command]) => `@yearly ${command}`);
  const { files, pipelines } = await imported(
    [`HOME=${home}`, "TEXT={{ date }} {% if %} # no comment", ...lines].join("\n"),
  );
  const box = await startTestSignalbox({ files });
  try {
    await Promise.all(Object.keys(pipelines).map(async (name) => box.finished((await box.trigger(name)).id)));
  } finally {
    await box.stop();
  }
  for (const [file, [, content]] of Object.entries(jobs))
    expect(readFileSync(join(home, file), "utf8"), file).toBe(content);
});
