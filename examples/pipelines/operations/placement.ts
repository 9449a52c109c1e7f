import { pipeline } from "signalbox";

const WEEK = 7 * 24 * 60 * 60_000;

export default pipeline(
  {
    name: "optimise-placement",
    description: "Before each shift, works out where the market's vans should take vehicles",
    team: "operations",
    owners: ["S0OPS"],
    partitions: "market",
    schedule: { value: "shifts", before: "45m" },
    after: [{ pipeline: "mds-sync", fresh: "15m" }],
    // A plan is of no use once its shift has begun.
    catchup: "none",
    sla: "30m",
    priority: "critical",
  },
  ({ task }) => {
    const hotspots = task(
      "find-hotspots",
      { label: "Find where trips start", retries: 1 },
      ({ sql, partition, now }) =>
        sql.query<{ place: string; trips: number }>(
          `select round(start_lat::numeric, 2) || ', ' || round(start_lng::numeric, 2) as place, count(*)::int as trips
         from mds_trips join markets on markets.id = market_id
         where markets.key = $1 and hour >= $2 and start_lat is not null
         group by place order by trips desc limit 10`,
          [partition?.key, new Date(now().getTime() - WEEK)],
        ),
    );

    task(
      "load-vans",
      { label: "Share out the vans' load", inputs: { hotspots } },
      ({ inputs, partition, log, progress }) => {
        const capacity = Number(partition?.values.vans ?? 1) * Number(partition?.values.vanCapacity ?? 20);
        const demand = inputs.hotspots.reduce((sum, { trips }) => sum + trips, 0);
        const drops = inputs.hotspots.map(({ place, trips }) => ({
          place,
          vehicles: Math.floor((capacity * trips) / demand),
        }));
        for (const { place, vehicles } of drops) log(`${vehicles} vehicles to ${place}`);
        progress(`${drops.length} drops`);
        return drops;
      },
    );
  },
);
