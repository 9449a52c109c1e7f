// Five teams' folders. Each deploy has an edition of its own, which is written in the definitions and in every file.
import { randomBytes } from "node:crypto";
import type { Files } from "./installation.ts";

export const PROJECTS = ["ingest", "billing", "growth", "finance", "ml"];
export const TASKS = { load: ["first", "second"], follow: ["first", "second"], minute: ["first"] };
export type Kind = keyof typeof TASKS;

/** Each way to break a deploy, and what its refusal must say. */
export const BREAKS = {
  yaml: /load\.yml:\d+/,
  setup: /The setup failed/,
  name: /belongs to the project/,
  cycle: /cycle|circle|loop/i,
  removal: /cannot be removed|no pipeline/i,
};
export type Break = keyof typeof BREAKS;

/** They form a ring, so every project has a dependant in another. */
const parentOf = (project: string): string => PROJECTS.at(PROJECTS.indexOf(project) - 1)!;
export const childOf = (project: string): string => PROJECTS.find((each) => parentOf(each) === project)!;

/**
 * `load` is triggered, `follow` is code that runs after the parent project's `load`, and `minute` is scheduled.
 * Until `linked`, it names no other project.
 */
export function filesOf(
  project: string,
  edition: number,
  { ledger, linked, broken }: { ledger: string; linked: boolean; broken?: Break | undefined },
): Files {
  const task = (key: string, needs: string[] = []): object => ({
    needs,
    script: `sh work.sh ${edition} "$KEY"`,
    env: { KEY: key },
  });
  const load = {
    name: `${project}-load`,
    params: { key: { type: "string", default: "none" } },
    tasks: { first: task("{{ params.key }}"), second: task("{{ params.key }}", ["first"]) },
    ...(broken === "cycle" && { after: [`${childOf(project)}-follow`] }),
  };
  const minute = {
    name: `${broken === "name" ? childOf(project) : project}-minute`,
    schedule: "* * * * *",
    catchup: "all",
    ...(linked && project !== PROJECTS[0] && { after: [`${parentOf(project)}-minute`] }),
    tasks: { first: task("") },
  };
  const hasSetup = broken === "setup" || PROJECTS.indexOf(project) % 2 === 1;
  const setup = broken === "setup" ? "exit 3" : "cp edition built";
  return {
    "signalbox.yml": JSON.stringify({ project, ...(hasSetup && { setup }) }),
    edition: String(edition),
    ...(!hasSetup && { built: String(edition) }),
    // So that a folder which is left behind shows on the disk.
    ballast: randomBytes(128 * 1024).toString("hex"),
    "work.sh": `early=$(cat edition)
sleep 0.5
echo "$SIGNALBOX_PIPELINE $SIGNALBOX_RUN_ID $SIGNALBOX_TASK \${2:-$SIGNALBOX_SLOT} $1 ${edition} $early $(cat edition) $(cat built)" >> '${ledger}'`,
    "library.mjs": `export const EDITION = ${edition};`,
    "pipelines/minute.yml": JSON.stringify(minute),
    ...(broken !== "removal" && {
      "pipelines/load.yml": JSON.stringify(load).slice(0, broken === "yaml" ? -5 : undefined),
    }),
    "pipelines/follow.mjs": `import { appendFileSync, readFileSync } from "node:fs";
import { pipeline } from "signalbox";
import { EDITION } from "../library.mjs";

async function work({ run, task, parent }) {
  const early = readFileSync("edition");
  await new Promise((resolve) => setTimeout(resolve, 500));
  const editions = [${edition}, EDITION, early, readFileSync("edition"), readFileSync("built")];
  appendFileSync(${JSON.stringify(ledger)}, [run.pipeline, run.id, task, parent.params.key, ...editions].join(" ") + "\\n");
}

export default pipeline(${JSON.stringify({ name: `${project}-follow`, after: linked ? [`${parentOf(project)}-load`] : [] })}, ({ task }) => {
  task("second", { needs: [task("first", work)] }, work);
});
`,
  };
}
