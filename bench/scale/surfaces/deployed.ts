import { join } from "node:path";
import { execa } from "execa";
import { writeFiles } from "../../deploys/installation.ts";
import { runsEnded, MAIN } from "../../systems/signalbox.ts";
import type { Installation } from "../installation.ts";
import type { Size } from "../project.ts";

export const PROJECT = "extras";

/** A team's own project beside the installation's, with a map, a long log and a heartbeat. */
export interface Deployed {
  folder: string;
  /** The ids of a finished run of `mapped` and of `chatty`. */
  mapRun: string;
  logRun: string;
  /** Changes a pipeline in the folder. */
  edit(): Promise<void>;
  /** Edits, and makes a release of it. */
  deploy: () => Promise<void>;
}

// On the large installation, the map has 10,000 items and the log 100,000 lines.
const source = ({ pipelines }: Size): string => `import { pipeline } from "signalbox";

export default [
  pipeline({ name: "mapped" }, ({ task }) => {
    const list = task("list", () => Array.from({ length: ${Math.min(10_000, pipelines * 2)} }, (_, index) => index));
    task("load", { forEach: list }, ({ item }) => item);
  }),
  pipeline({ name: "chatty" }, { work: { script: "seq -f 'Loaded row %g of the day' ${pipelines * 20}" } }),
  pipeline({ name: "watched", schedule: "*/10 * * * *" }, { work: { heartbeat: { grace: "6h" } } }),
];
`;

export async function deployProject(installation: Installation, size: Size): Promise<Deployed> {
  const { api, env, databaseUrl } = installation;
  const folder = join(installation.folder, PROJECT);
  let edition = 0;
  const edit = (): Promise<void> =>
    writeFiles(folder, {
      "signalbox.yml": `project: ${PROJECT}`,
      "pipelines/extras.js": source(size),
      "pipelines/edited.yml": `name: edited\ntasks: { work: { script: "echo ${++edition}" } }`,
    });
  async function deploy(): Promise<void> {
    await edit();
    await execa(process.execPath, [MAIN, "deploy", "--yes"], { cwd: folder, env, extendEnv: false });
  }
  const start = async (name: string): Promise<string> =>
    (await api<{ id: string }>("POST", `/v1/pipelines/${name}/runs`, {})).id;

  await deploy();
  const [mapRun, logRun] = [await start("mapped"), await start("chatty")];
  await runsEnded(databaseUrl, ["mapped", "chatty"]);
  return { folder, mapRun, logRun, edit, deploy };
}
