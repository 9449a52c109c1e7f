/** `*` stands for any run of characters; letter case does not matter. */
export function matchesPattern(pattern: string, name: string): boolean {
  const [head = "", ...parts] = pattern.toLowerCase().split("*");
  const text = name.toLowerCase();
  const tail = parts.pop();
  if (tail === undefined) return text === head;
  if (!text.startsWith(head)) return false;
  let position = head.length;
  for (const part of parts) {
    const found = text.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return text.length - tail.length >= position && text.endsWith(tail);
}
