// The compiler emits only what it compiles; pages, Python helpers and templates are copied beside its output.
import { chmodSync, cpSync } from "node:fs";

for (const folder of ["src", "sandbox"])
  cpSync(folder, `dist/${folder}`, { recursive: true, filter: (path) => !/\.ts$|__pycache__/.test(path) });
chmodSync("dist/src/main.js", 0o755);
