import { readFile } from "node:fs/promises";
import { join } from "node:path";

/**
 * A folder's `signalbox.yml` as it is written, since loading the whole project would slow every command. Undefined if
 * there is none. Unless it holds one of the `wanted` words, it is not even parsed.
 */
export async function writtenSettings(
  dir: string,
  wanted = ["project"],
): Promise<Record<string, unknown> | undefined> {
  const read = (name: string): Promise<string> => readFile(join(dir, name), "utf8");
  const text = await read("signalbox.yml").catch(() => read("signalbox.yaml").catch(() => undefined));
  if (text === undefined) return undefined;
  if (!wanted.some((word) => text.includes(word))) return {};
  const { readYaml } = await import("../../definitions/files/yaml-file.ts");
  return Object(readYaml(text, () => {})[0]?.value) as Record<string, unknown>;
}
