import { createRequire } from "node:module";

// By the package's own name, since the source and the build lie at different depths.
export const VERSION: string = createRequire(import.meta.url)("signalbox/package.json").version;
