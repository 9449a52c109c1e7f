import type { CliVerb } from "../interfaces/cli/verb.ts";
import type { Extension } from "../interfaces/extension.ts";

const DETAIL_OPTIONS = {
  "--timezone <zone>": "such as America/New_York",
  "--warehouses <places>": 'such as "Main depot, 38.25, -85.75 | East, 38.24, -85.66"',
  "--deployment-spots <places>": "in the same form as warehouses",
  "--shifts <times>": 'local start times, such as "06:00, 14:00"',
  "--vans <count>": "the number of vans",
  "--van-capacity <count>": "vehicles that one van carries",
};

const marketVerbs: CliVerb[] = [
  {
    name: "onboard-city",
    arguments: "<city-or-csv...>",
    summary: "Onboard a city, or every city of a CSV file",
    options: {
      "--operator <name>": "the city's operator",
      "--mds-url <url>": "the feed's base URL",
      "--history-days <days>": "days of history to load (default 90)",
      "--same-feed <yes|no>": "for a market's new URL: yes keeps its history, no replaces it",
      ...DETAIL_OPTIONS,
      "--credentials <file>":
        "a file that holds the token, or other credentials as JSON; - for standard input",
      "--yes": "go ahead with a batch or an update instead of previewing it",
      "--wait": "show progress, and exit with the result",
    },
    examples: [
      "onboard-city Louisville --operator Acme --timezone America/New_York --mds-url https://mds.example.com/louisville --credentials token.txt",
      "onboard-city cities.csv --yes --wait",
    ],
    run: async (call) => (await import("./cli/onboard-city.ts")).onboardCity(call),
  },
  {
    name: "markets",
    arguments: "[words...]",
    summary:
      "List markets; show, edit, pause, resume, retire, restore or delete one; handle its boundary or credentials",
    options: {
      ...DETAIL_OPTIONS,
      "--yes": "with delete: go ahead instead of previewing it",
      "--upload <file>": "with boundary: a GeoJSON file to use instead",
      "--recompute": "with boundary: derive it from the trips again",
      "--credentials <file>": "with credentials: the file that holds them (default: standard input)",
      "--mds-url <url>": "with credentials: a feed to try them on",
    },
    examples: [
      "markets",
      "markets show louisville",
      'markets edit louisville --shifts "06:00, 14:00" --vans 5',
      "markets boundary louisville > louisville.geojson",
      "markets credentials Acme < token.txt",
    ],
    run: async (call) => (await import("./cli/markets.ts")).markets(call),
  },
];

export const markets: Extension = {
  name: "markets",
  title: "Markets",
  partitionSet: {
    name: "market",
    synonyms: ["city"],
    scope: "markets",
    pipelines: ["onboard-city", "mds-sync"],
  },
  cliVerbs: marketVerbs,
  settings: async () => (await import("./settings.ts")).marketSettings,
  pipelines: async () => (await import("./pipelines.ts")).marketPipelines,
  routes: async () => (await import("./routes.ts")).marketRoutes,
  console: async () => (await import("./console.ts")).marketsConsole,
  slack: async () => (await import("../../commands/markets/index.ts")).marketsFeature,
  correction: async () => (await import("../../blocks/markets/retry-button.ts")).correctionOf,
  gauges: async (services, now) => (await import("./gauges.ts")).staleness(services, now),
};
