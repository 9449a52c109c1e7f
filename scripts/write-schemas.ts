import { fileURLToPath } from "node:url";
import { writeJsonSchemas } from "../src/definitions/json-schema.ts";
import { readProject } from "../src/project.ts";

// The folder holds no pipelines, so it has the built-in job types alone.
const folder = fileURLToPath(new URL("../schema", import.meta.url));
await writeJsonSchemas(folder, (await readProject(folder)).jobTypes);
