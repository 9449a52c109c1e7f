// Bundles the browser code into dist/console. Each file is stored gzipped, which is how it is served.
import { copyFileSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { createRequire } from "node:module";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const root = join(import.meta.dirname, "..");
const outdir = join(root, "dist/console");
const extensions = readdirSync(join(root, "console/extensions"));

const { outputFiles } = await build({
  absWorkingDir: root,
  entryPoints: {
    main: "console/main.tsx",
    icon: "console/icon.svg",
    ...Object.fromEntries(
      extensions.map((name) => [`extension-${name}`, `console/extensions/${name}/index.tsx`]),
    ),
  },
  outdir,
  bundle: true,
  splitting: true,
  format: "esm",
  target: ["chrome123", "firefox121", "safari17.5"],
  minify: true,
  loader: { ".svg": "copy", ".woff2": "file" },
  write: false,
});

mkdirSync(outdir, { recursive: true });
// The font's licence has to travel with it.
copyFileSync(
  createRequire(import.meta.url).resolve("@fontsource-variable/inter/LICENSE"),
  join(outdir, "inter-licence.txt"),
);
const made = new Set(outputFiles.map(({ path }) => `${basename(path)}.gz`));
for (const file of readdirSync(outdir))
  if (file.endsWith(".gz") && !made.has(file)) rmSync(join(outdir, file), { force: true });
for (const { path, contents } of outputFiles) {
  // Renamed into place, so that a running server never sends half a file.
  const partial = join(outdir, `${basename(path)}.${process.pid}`);
  writeFileSync(partial, gzipSync(contents));
  renameSync(partial, `${path}.gz`);
}
