import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { Refusal } from "../../model/errors.ts";

/** The project folder. A mistyped path must not pass for an empty project. */
export function projectFolder(dir = process.env.SIGNALBOX_DIR ?? "."): string {
  if (["pipelines", "signalbox.yml", "signalbox.yaml"].some((name) => existsSync(join(dir, name))))
    return dir;
  throw new Refusal(
    "not_found",
    `${resolve(dir)} has no signalbox.yml or pipelines folder. Run "signalbox init", or set SIGNALBOX_DIR.`,
  );
}
