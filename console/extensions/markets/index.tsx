import type { JSX } from "preact";
import type { ListedMarket } from "../../../src/markets/console-views.ts";
import { BLOCK } from "../../../src/model/console.ts";
import { type Address, href } from "../../lib/address.ts";
import { useView } from "../../lib/api.ts";
import { ago, capital, count, dateText, moment, plural } from "../../lib/words.ts";
import { Bars } from "../../parts/bars.tsx";
import { Badge, Card, Empty, Facts, Heading, Mark, Pending } from "../../parts/basics.tsx";
import { Search } from "../../parts/filters.tsx";
import { LongList } from "../../parts/long-list.tsx";
import { MarketMap } from "./map.tsx";
import "./markets.css";

const LOOKS = { onboarding: "running", active: "succeeded", paused: "paused", retired: "skipped" };

function Standing({ market: { state, behind, syncing, paused } }: { market: ListedMarket }): JSX.Element {
  if (paused) return <Badge state="paused">Paused</Badge>;
  const word = state === "onboarding" && syncing ? "Loading history" : capital(state);
  return <Badge state={behind ? "late" : LOOKS[state]}>{behind ? "Behind" : word}</Badge>;
}

function Markets({ query }: Address): JSX.Element {
  const { data, error } = useView("markets", {});
  const sought = query.q?.trim().toLowerCase() ?? "";
  const shown = data?.filter(({ key, name, operator }) =>
    `${key} ${name} ${operator}`.toLowerCase().includes(sought),
  );
  return (
    <div class="page">
      <Heading title="Markets" note={data && plural(data.length, "market")}>
        <Search value={query.q} label="Search markets" />
      </Heading>
      {!shown && <Pending error={error} />}
      {shown && (
        <Card class="markets">
          {shown.length === 0 ? (
            <Empty title={sought ? "No market matches" : "No markets yet"}>
              {!sought && "Onboard a city from Slack, and its map appears here."}
            </Empty>
          ) : (
            <>
              <div class="row head">
                <span>Market</span>
                <span>State</span>
                <span class="wide">Last sync</span>
                <span>Gaps</span>
              </div>
              <LongList rows={shown.length}>
                {(from) =>
                  shown.slice(from, from + BLOCK).map((market) => (
                    <div class="row" key={market.key}>
                      <a href={href(`markets/${encodeURIComponent(market.key)}`)}>
                        {market.name} <small>{market.operator}</small>
                      </a>
                      <span>
                        <Standing market={market} />
                      </span>
                      <span class="wide muted">{market.syncedAt ? ago(market.syncedAt) : "never"}</span>
                      <span class="muted">
                        {market.gapHours > 0 ? plural(market.gapHours, "hour") : "none"}
                      </span>
                    </div>
                  ))
                }
              </LongList>
            </>
          )}
        </Card>
      )}
    </div>
  );
}

function Market({ name }: { name: string }): JSX.Element {
  const { data: market, error } = useView("market", { key: name });
  if (!market) return <Pending error={error} />;
  const { boundary, warehouses, spots, days, gaps } = market;
  return (
    <div class="page">
      <Heading
        above={<a href={href("markets")}>Markets</a>}
        title={market.name}
        note={`${market.operator} · ${market.timezone}`}
        beside={<Standing market={market} />}
      >
        <a class="button" href={href("", { partition: market.key })}>
          Its pipelines
        </a>
      </Heading>
      <div class="two">
        <div>
          <Card>
            {boundary || warehouses.length + spots.length > 0 ? (
              <MarketMap market={market} />
            ) : (
              <Empty title="Nothing to draw yet">The map appears once the market has a boundary.</Empty>
            )}
            <p class="legend">
              <span>
                <span class="key boundary" /> {boundary?.provisional ? "Provisional boundary" : "Boundary"}
              </span>
              <span>
                <span class="key density" /> Few to many trips
              </span>
              <span>
                <span class="key warehouse" /> Warehouse
              </span>
              <span>
                <span class="key spot" /> Deployment spot
              </span>
            </p>
          </Card>
        </div>
        <div>
          <Card title="About">
            <Facts
              facts={[
                ["Trips", count(market.trips)],
                ["Last sync", market.syncedAt ? ago(market.syncedAt) : "Never"],
                [
                  "Boundary",
                  boundary &&
                    `${boundary.areaKm2.toFixed(1)} km², ${boundary.provisional ? "provisional until all history is read" : boundary.source}`,
                ],
                ["Covers", boundary?.coverage && `${(boundary.coverage * 100).toFixed(1)}% of trip ends`],
                ["Places", `${plural(warehouses.length, "warehouse")}, ${plural(spots.length, "spot")}`],
              ]}
            />
          </Card>
          <Card title="Trips by day">
            {days.length === 0 ? (
              <Empty title="No trips have been read" />
            ) : (
              <Bars
                text={(trips) => count(Math.round(trips))}
                ends={[dateText(days[0]!.date), dateText(days.at(-1)!.date)]}
                columns={days.map(({ date, trips, gapHours }) => ({
                  value: trips,
                  state: gapHours > 0 ? "stale" : "running",
                  signed: gapHours > 0,
                  text: `${dateText(date)}: ${plural(trips, "trip")}${gapHours > 0 ? `, ${plural(gapHours, "hour")} missing` : ""}`,
                }))}
              />
            )}
          </Card>
          <Card title="Gaps">
            {gaps.length === 0 && (
              <p class="legend">
                {market.state === "onboarding"
                  ? "None so far. The history has not been read in full."
                  : "No hour is missing."}
              </p>
            )}
            <ul class="list">
              {gaps.map(({ from, until, text, retried }) => (
                <li>
                  <Mark state={retried ? "retrying" : "failed"} />
                  <span class="grow">
                    {moment(from)} to {moment(until)}
                  </span>
                  <p class="reason">
                    {capital(text)}. {retried ? "It will be asked for again." : "It has been given up."}
                  </p>
                </li>
              ))}
            </ul>
          </Card>
        </div>
      </div>
    </div>
  );
}

export default function MarketPages(address: Address): JSX.Element {
  return address.parts[1] ? <Market name={address.parts[1]} /> : <Markets {...address} />;
}
