import { readdir } from "node:fs/promises";
import { join, relative } from "node:path";
import { readProjectFiles } from "../../src/definitions/files/project-files.ts";
import { submissionOf } from "../../src/definitions/files/submission.ts";
import type { Actor } from "../../src/model/permissions.ts";
import { deploy, uploadFiles } from "../../src/operations/projects/deploy.ts";
import { pack } from "../../src/platform/archive/archive.ts";
import { currentRelease } from "../../src/scheduler/tables/releases.ts";
import type { Services } from "../../src/services.ts";

/** It comes with a second release of `finance`, so that there is one to roll back. */
const FARES = "pipelines/fares.yml";

/** Does what `signalbox deploy` would in the project's folder, as its CI. */
async function deployExample(
  services: Services,
  project: string,
  why: string,
  without?: string,
): Promise<void> {
  const dir = join(services.project.dir, "projects", project);
  const actor: Actor = { kind: "token", id: `${project}-ci`, scopes: ["deploy"], project };
  const found = await readProjectFiles(dir, services.builtIn.api);
  const sources = found.sources.filter(({ file }) => file !== without);
  const definitions = await submissionOf(dir, { ...found, sources });
  // Git would list none of them where the package is installed under node_modules.
  const paths = (await readdir(dir, { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile())
    .map((entry) => relative(dir, join(entry.parentPath, entry.name)))
    .filter((path) => path !== without && !path.startsWith("."));
  const { files } = await uploadFiles(services, actor, { project, archive: await pack(dir, paths.sort()) });
  await deploy(services, actor, { project, definitions, files, why, yes: true });
}

/** Parents first. What a visitor has deployed or rolled back since stays. */
export async function deployExampleProjects(services: Services): Promise<void> {
  for (const project of ["finance", "analytics"])
    if (!(await currentRelease(services.db, project)))
      await deployExample(services, project, "First release", FARES);
}

export function deployFareChanges(services: Services): Promise<void> {
  return deployExample(services, "finance", "Let the team change fares from Slack");
}
