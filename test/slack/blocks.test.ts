import fc from "fast-check";
import { expect, test } from "vitest";
import { actions, button, message, section } from "../../blocks/layout.ts";
import { bold, code, codeBlock, link, md, mention } from "../../blocks/text.ts";
import { graphSvg } from "../../src/platform/pictures/graph.ts";
import { renderPng } from "../../src/platform/pictures/svg.ts";

const hostile = fc
  .array(fc.constantFrom("<!channel>", "<@U1>", "&", "<", ">", "|", "😀", "```", "*", "text ", "\n"), {
    maxLength: 3000,
    size: "max",
  })
  .map((parts) => parts.join(""));

test("people's text stays text, within Slack's limits, wherever it is put and however it is cut", () => {
  fc.assert(
    fc.property(hostile, (text) => {
      for (const placed of [
        text,
        md`*${text}*`,
        bold(text),
        code(text),
        codeBlock(text),
        mention(text),
        link(text, text),
      ]) {
        const source = section(placed).text!.text;
        expect(source.length).toBeLessThanOrEqual(3000);
        expect(source).not.toMatch(/[<>]|&(?!amp;|lt;|gt;)|\p{Cs}/u);
      }
    }),
    { seed: 2027, numRuns: 100 },
  );
});

test("a long trace keeps its head and its tail, inside one pair of fences", () => {
  expect(codeBlock(`first\n${"x```".repeat(5000)}\nlast`).source).toMatch(/^```\nfirst\n[^`]+\nlast\n```$/);
});

test("a message that is too large keeps its opening and its buttons, and says that it was cut", () => {
  for (const length of [5, 2900]) {
    const { blocks } = message("Big", [
      Array.from({ length: 80 }, (_, n) => section(`${n} ${"é".repeat(length)}`)),
      actions(button("Rerun", "a")),
    ]);
    expect(blocks.length).toBeLessThanOrEqual(50);
    expect(Buffer.byteLength(JSON.stringify(blocks))).toBeLessThanOrEqual(10_000);
    expect(JSON.stringify(blocks)).toMatch(/"0 é.*left out.*Rerun/);
  }
});

test("a graph's labels are drawn, and stay text", async () => {
  const draw = async (label: string) =>
    renderPng(await graphSvg({ nodes: [{ id: "a", label, note: "", tone: "idle" }], edges: [] }));
  const label = '</text><image href="x"/>&\u0007';
  expect((await draw(label)).length).toBeGreaterThan((await draw(" ".repeat(label.length))).length * 1.5);
});
