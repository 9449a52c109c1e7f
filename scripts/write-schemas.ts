import { writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { writeJsonSchemas } from "../src/definitions/schemas/json-schema.ts";
import { readProject } from "../src/built-in.ts";
import { databaseFiles } from "./database-files.ts";
import { startServers } from "./servers.ts";

// The folder holds no pipelines, so it has the built-in job types alone.
const folder = fileURLToPath(new URL("../schema", import.meta.url));
await writeJsonSchemas(folder, await readProject(folder));

const servers = await startServers();
const files = await databaseFiles(servers.databaseUrl).finally(() => servers.stop());
for (const [path, text] of Object.entries(files))
  await writeFile(new URL(`../${path}`, import.meta.url), text);
