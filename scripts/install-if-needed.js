// Lets `npm run demo` and `npm test` work in a fresh clone. With --demo, it installs only what the demo uses.
import { execSync } from "node:child_process";
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";

/** Most of the files of a whole installation. Each is loaded on first use, and no example uses one. */
const PLATFORM_SDKS = /^@(aws-sdk|smithy|datadog|kubernetes)\//;
/** The compiler, the bundler, and what the console is bundled from. */
const BUILD_TOOLS = /^(typescript|esbuild|preact|cronstrue|d3-.*|@tanstack\/.*|@fontsource-variable\/.*)$/;

const whole = JSON.parse(readFileSync("package.json", "utf8"));
const forDemo = process.argv.includes("--demo");
const wanted = forDemo
  ? {
      ...whole,
      dependencies: only(whole.dependencies, (name) => !PLATFORM_SDKS.test(name)),
      devDependencies: only(whole.devDependencies, (name) => BUILD_TOOLS.test(name)),
    }
  : whole;
const names = Object.keys({ ...wanted.dependencies, ...wanted.devDependencies });

if (!existsSync("node_modules/.package-lock.json")) {
  if (forDemo) installPart(wanted);
  else npm("ci");
} else if (!names.every((name) => existsSync(join("node_modules", name)))) {
  // Not `npm ci`, which would first empty the folder under a demo that is running.
  npm("install --no-save");
}

function only(versions, keep) {
  return Object.fromEntries(Object.entries(versions).filter(([name]) => keep(name)));
}

function npm(command, cwd = ".") {
  execSync(`npm ${command} --ignore-scripts --no-audit --no-fund`, { cwd, stdio: "inherit" });
}

/** npm cannot leave packages out by name, so it gets a shorter package.json beside the same lock file. */
function installPart(manifest) {
  console.log('Installing what the demo uses. "npm install" adds the test tools and the platforms\' SDKs.');
  const folder = join(".signalbox", "install");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "package.json"), JSON.stringify(manifest));
  writeFileSync(join(folder, "package-lock.json"), JSON.stringify(lockWithAddresses()));
  if (existsSync(".npmrc")) copyFileSync(".npmrc", join(folder, ".npmrc"));
  npm("ci", folder);
  rmSync("node_modules", { recursive: true, force: true });
  renameSync(join(folder, "node_modules"), "node_modules");
  rmSync(folder, { recursive: true });
}

/** Without an address, npm first fetches a package's list of versions. It swaps this host for a configured registry. */
function lockWithAddresses() {
  const lock = JSON.parse(readFileSync("package-lock.json", "utf8"));
  for (const [path, entry] of Object.entries(lock.packages)) {
    if (!entry.integrity) continue;
    const name = entry.name ?? path.split("node_modules/").at(-1);
    entry.resolved ??= `https://registry.npmjs.org/${name}/-/${name.split("/").at(-1)}-${entry.version}.tgz`;
  }
  return lock;
}
