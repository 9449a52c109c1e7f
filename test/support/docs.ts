import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

export const ROOT = join(import.meta.dirname, "../..");

export interface Block {
  page: string;
  /** Such as docs/python.md:15. */
  where: string;
  language: string;
  code: string;
  /** The prose between the block before and this one. */
  lead: string;
}

function blocksOf(page: string): Block[] {
  const text = readFileSync(join(ROOT, page), "utf8");
  let end = 0;
  return [...text.matchAll(/^( *)```(\w*)\n(.*?)^\1```/gms)].map((match) => {
    const [whole, indent, language, code] = match;
    const lead = text.slice(end, match.index);
    end = match.index + whole.length;
    return {
      page,
      where: `${page}:${text.slice(0, match.index).split("\n").length}`,
      language: language!,
      code: code!.replace(new RegExp(`^${indent}`, "gm"), ""),
      lead,
    };
  });
}

/** Every code block of the manual, those inside lists too. */
export const BLOCKS = [".", "docs", "examples"]
  .flatMap((folder) => readdirSync(join(ROOT, folder)).map((name) => join(folder, name)))
  .filter((page) => page.endsWith(".md"))
  .flatMap(blocksOf);

/** Followed from start to end by a test of its own, since its blocks build on each other. */
export const TUTORIAL = "docs/tutorial.md";

export const examplesIn = (...languages: string[]) =>
  BLOCKS.filter(({ page, language }) => page !== TUTORIAL && languages.includes(language));
