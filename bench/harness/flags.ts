import { InvalidArgumentError, Option } from "commander";

export function positive(text: string): number {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("Give a number above zero.");
}

/** A comma-separated choice, which defaults to everything. */
export function someOf(flags: string, choices: readonly string[]): Option {
  return new Option(flags, choices.join(",")).default(choices, "all").argParser((text) => {
    const unknown = text.split(",").find((name) => !choices.includes(name));
    if (unknown !== undefined)
      throw new InvalidArgumentError(`"${unknown}" is not one of ${choices.join(", ")}.`);
    return text.split(",");
  });
}
