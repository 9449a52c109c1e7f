import { existsSync } from "node:fs";
import { appendFile, mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Command } from "commander";
import { writeJsonSchemas } from "../definitions/schemas/json-schema.ts";
import { readProject } from "../built-in.ts";

const STARTER: Record<string, string> = {
  "signalbox.yml": `# yaml-language-server: $schema=.signalbox/signalbox.schema.json

# Emails, "@handles", "#channels" or Slack ids. These are the sandbox's: put in your own before you use real Slack.
admins: [U0ADMIN]
operators: [S0OPS]
channels: { alerts: C0ALERTS, digest: C0DATA }
digest: { at: "09:00", timezone: UTC }
`,
  "pipelines/daily.yml": `# yaml-language-server: $schema=../.signalbox/pipeline.schema.json

name: daily-load
schedule: "0 2 * * *"
timezone: UTC
tasks:
  extract:
    script: |
      echo "Extracting $SIGNALBOX_DATE"
      echo '{"rows": 42}' > "$SIGNALBOX_OUTPUT"
    retries: 2
  load:
    needs: [extract]
    script: echo "Loaded $ROWS rows"
    env: { ROWS: "{{ tasks.extract.output.rows }}" }
---
name: daily-report
after: [daily-load] # Starts when that day's load has succeeded.
sla: "06:00"
tasks:
  report:
    script: echo "Report for $SIGNALBOX_DATE"
`,
  "pipelines/greet.ts": `import { pipeline } from "signalbox";

// With no schedule, it runs when someone asks: /trigger greet city=Lisbon
export default pipeline({ name: "greet", params: { city: { type: "string", default: "Louisville" } } }, ({ task }) => {
  const greeting = task("compose", async ({ params }) => ({ text: \`Good morning, \${params.city}\` }));
  task("announce", { inputs: { greeting } }, async ({ inputs, log }) => log(inputs.greeting.text));
});
`,
};

const IGNORED = [".signalbox/", ".env"];

export function command(): Command {
  return new Command("init")
    .description("Write a small working project. Files that exist are left as they are.")
    .argument("[folder]", "where to write it (default: SIGNALBOX_DIR, or this folder)")
    .action(async (folder: string | undefined) => {
      const dir = folder ?? process.env.SIGNALBOX_DIR ?? ".";
      for (const [file, text] of Object.entries(STARTER)) {
        const path = join(dir, file);
        const exists = existsSync(path);
        await mkdir(dirname(path), { recursive: true });
        if (!exists) await writeFile(path, text, { flag: "wx" });
        console.log(`${exists ? "kept " : "wrote"} ${path}`);
      }
      await ignoreLocalFiles(join(dir, ".gitignore"));
      await writeJsonSchemas(join(dir, ".signalbox"), await readProject(dir));
      console.log(
        `\nNext: ${folder ? `cd ${folder}, then ` : ""}"signalbox dev" runs it with a local Slack, and "signalbox validate" checks it.`,
      );
    });
}

async function ignoreLocalFiles(path: string): Promise<void> {
  const text = existsSync(path) ? await readFile(path, "utf8") : "";
  const missing = IGNORED.filter((pattern) => !text.split(/\r?\n/).includes(pattern));
  if (missing.length > 0) await appendFile(path, `${/[^\n]$/.test(text) ? "\n" : ""}${missing.join("\n")}\n`);
}
