import type { ViewStateValue } from "@slack/bolt";
import type { UploadedFile } from "../../src/platform/slack/files.ts";

/** What a control holds, for each kind that our forms use. */
export function valuesOf(state: Partial<ViewStateValue>): string[] {
  const many = state.selected_options?.map((option) => option.value);
  const one = state.value ?? state.selected_option?.value ?? state.selected_date;
  // Postgres cannot store a NUL.
  return (many ?? [one]).map((value) => (value ?? "").replaceAll("\0", "").trim()).filter(Boolean);
}

/** What a person entered in a view, by block id or else by action id. */
export class FormValues {
  readonly #controls = new Map<string, ViewStateValue>();

  constructor(state: Record<string, Record<string, ViewStateValue>> = {}) {
    for (const controls of Object.values(state)) {
      for (const [actionId, control] of Object.entries(controls)) this.#controls.set(actionId, control);
    }
    for (const [blockId, controls] of Object.entries(state)) {
      const [first] = Object.values(controls);
      if (first) this.#controls.set(blockId, first);
    }
  }

  ids(): string[] {
    return [...this.#controls.keys()];
  }

  /** Trimmed; undefined when left empty. */
  text(id: string): string | undefined {
    return this.list(id)[0];
  }

  list(id: string): string[] {
    return valuesOf(this.#controls.get(id) ?? {});
  }

  files(id: string): UploadedFile[] {
    const files = this.#controls.get(id)?.files ?? [];
    return files.map(({ id, name, size = 0, url_private }) => ({ id, name, size, url_private }));
  }
}
