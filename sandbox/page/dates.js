import { seen } from "./workspace.js";

const DAY_MS = 86_400_000;
const DATE_STYLES = { date: "long", date_short: "medium", date_long: "full" };
const UNITS = [
  ["day", DAY_MS],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000],
];
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const midnight = (time) => new Date(time).setHours(0, 0, 0, 0);

function token(date, name) {
  if (name === "time") return date.toLocaleTimeString([], { timeStyle: "short" });
  if (name === "time_secs") return date.toLocaleTimeString([], { timeStyle: "medium" });
  if (name === "date_num") return date.toLocaleDateString("sv");
  if (name === "ago") {
    const [unit, ms] = UNITS.find(([, size]) => Math.abs(date - seen.now) >= size) ?? UNITS.at(-1);
    return relative.format(Math.trunc((date - seen.now) / ms), unit);
  }
  const days = Math.round((midnight(date) - midnight(seen.now)) / DAY_MS);
  if (name.endsWith("_pretty") && Math.abs(days) <= 1) return relative.format(days, "day");
  const dateStyle = DATE_STYLES[name.replace("_pretty", "")];
  return dateStyle ? date.toLocaleDateString([], { dateStyle }) : `{${name}}`;
}

/** Slack's date tokens, in the reader's zone. "Today" follows the sandbox's clock. */
export function formatDate(seconds, format) {
  return format.replace(/\{(\w+)\}/g, (_match, name) => token(new Date(seconds * 1000), name));
}
