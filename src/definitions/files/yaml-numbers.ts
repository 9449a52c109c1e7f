import { isNumber } from "lossless-json";
import { type Document, isMap, isPair, isScalar, visit } from "yaml";
import { ExactNumber, numberFrom } from "../../model/json.ts";

// Each matches the keys that lead to a number, joined by spaces; lists add none.
/** Values that reach a program, a query or an address as text. */
const TEXT =
  /(^| )(env \S+|choices|default|name|steps args|http (query|form|headers) \S+|oozie properties \S+)$/;
/** Values that travel as JSON. */
const JSON_VALUE =
  /(^| )(http json|lambda payload|airflow conf|python args|sql values|params \S+ default)( |$)/;

/** YAML reads 1.10 as 1.1, 007 as 7 and a long id as its neighbour. This keeps what was written, where it matters. */
export function keepWrittenNumbers(document: Document): void {
  visit(document, {
    Scalar(place, node, parents) {
      const { source } = node;
      if (typeof node.value !== "number" || !source) return;
      const number = isNumber(source) ? numberFrom(source) : undefined;
      const long = number instanceof ExactNumber;
      if (!long && String(node.value) === source) return;
      const pairs = parents.filter(isPair);
      const keys = pairs.map(({ key }) => String(isScalar(key) ? key.value : key)).join(" ");
      const runsFile = pairs.some(({ value }) => isMap(value) && value.has("file") && value.has("args"));
      const isText =
        place === "key" ||
        TEXT.test(keys) ||
        (runsFile && / python args( \S+)?$/.test(keys)) ||
        (keys.endsWith(" sql values") && /\.\d*0$/.test(source));
      if (long && place !== "key" && JSON_VALUE.test(keys)) node.value = number;
      else if (isText || /^(0\d+|-?\d{16,})$/.test(source)) node.value = source;
    },
  });
}
