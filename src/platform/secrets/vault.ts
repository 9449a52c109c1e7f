import { type Json, type JsonObject, parseJson, stringifyJson } from "../../model/json.ts";
import type { Partition } from "../../model/partition.ts";
import type { Run } from "../../model/run.ts";
import type { SecretBox } from "./box.ts";
import { Redactor } from "./redactor.ts";

/** A value as the database holds it. */
export interface Stored {
  /** JSON with its secrets masked. Only this is ever shown. */
  shown: string;
  /** The true value, encrypted. Null if it holds no secret, so that `shown` is the value. */
  sealed: string | null;
}

type StoredParams = Pick<Run, "params" | "sealedParams">;

/** The secrets go along with the value, so that whichever task reads it masks them too. */
type Envelope<Value> = [value: Value, secrets: string[]];

/** Lets values that hold secrets pass from task to task, without being stored or shown in clear. */
export class Vault {
  readonly #box: SecretBox;
  readonly #configured = new Redactor();

  constructor(box: SecretBox) {
    this.#box = box;
  }

  /** Masks these in every task from now on. */
  hideEverywhere(secrets: string[]): void {
    for (const secret of secrets) this.#configured.hide(secret);
  }

  /** One for a task or a request, which knows the configured secrets and can learn more. */
  redactor(): Redactor {
    return new Redactor(this.#configured);
  }

  /** From the value's JSON. */
  store(json: string, redactor: Redactor): Stored {
    const shown = redactor.json(json);
    return { shown, sealed: shown === json ? null : this.#seal(json, redactor.foundIn(json)) };
  }

  /** The true value. The redactor learns the secrets in it. */
  load<Value extends Json>(shown: Value, sealed: string | null, redactor: Pick<Redactor, "hide">): Value {
    if (sealed === null) return shown;
    const opened = parseJson<Envelope<Value> | Record<string, string>>(this.#box.open(sealed));
    // Older runs store only an object of their secret parameters, with no envelope.
    const [value, secrets] = Array.isArray(opened) ? opened : [opened as Value, Object.values(opened)];
    for (const secret of secrets) redactor.hide(secret);
    return value;
  }

  /** Secret parameters are sealed, and with them the true value of any other that holds a secret. */
  storeParams(params: JsonObject, secrets: Record<string, string>, redactor = this.redactor()): StoredParams {
    for (const secret of Object.values(secrets)) redactor.hide(secret);
    const [shown, hidden]: [JsonObject, JsonObject] = [{ ...params }, { ...secrets }];
    for (const [name, value] of Object.entries(params)) {
      const json = stringifyJson(value);
      const masked = redactor.json(json);
      if (masked !== json) [shown[name], hidden[name]] = [parseJson(masked), value];
    }
    if (Object.keys(hidden).length === 0) return { params, sealedParams: null };
    const json = stringifyJson(hidden);
    return { params: shown, sealedParams: this.#seal(json, redactor.foundIn(json)) };
  }

  /** All of a run's parameters as they were given. */
  loadParams({ params, sealedParams }: StoredParams, redactor = this.redactor()): JsonObject {
    return { ...params, ...this.load<JsonObject>({}, sealedParams, redactor) };
  }

  /** The same without the secret parameters, which are not for the pipelines that follow. */
  loadOpenParams(run: StoredParams, redactor: Redactor): JsonObject {
    const all = Object.entries(this.loadParams(run, redactor));
    return Object.fromEntries(all.filter(([name]) => Object.hasOwn(run.params, name)));
  }

  /** The partition with its values as they were given. */
  loadPartition({ sealedValues = null, ...partition }: Partition, redactor: Redactor): Partition {
    const values = this.loadParams({ params: partition.values, sealedParams: sealedValues }, redactor);
    return { ...partition, values };
  }

  #seal(json: string, secrets: string[]): string {
    return this.#box.seal(`[${json},${JSON.stringify(secrets)}]`);
  }
}
