/** The one font that pictures are rendered with. It has no emoji and no CJK. */
export const FONT = "DejaVu Sans";

export function escapeXml(text: string): string {
  return text
    .replace(/[\p{Cc}\p{Cs}\ufffe\uffff]/gu, " ")
    .replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
}
