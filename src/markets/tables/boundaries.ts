import type { Sql } from "../../platform/storage/database.ts";
import { type Boundary, placeOf } from "../boundary/measure.ts";

// Table: boundaries.

export async function saveBoundary(sql: Sql, marketId: number, boundary: Boundary): Promise<void> {
  const { source, geometry, dots, parts, updatedAt } = boundary;
  await sql.query(
    `insert into boundaries (market_id, source, geometry, area_km2, parts, coverage, dots, updated_at)
     values ($1, $2, $3, $4, $5, $6, $7, $8)
     on conflict (market_id) do update set source = $2, geometry = $3, area_km2 = $4, parts = $5, coverage = $6,
       dots = $7, updated_at = $8`,
    [
      marketId,
      source,
      JSON.stringify(geometry),
      boundary.areaKm2,
      parts,
      boundary.coverage,
      JSON.stringify(dots),
      updatedAt,
    ],
  );
}

export async function loadBoundary(sql: Sql, marketId: number): Promise<Boundary | undefined> {
  const [boundary] = await sql.query<Omit<Boundary, "place">>(
    "select source, geometry, area_km2, parts, coverage, dots, updated_at from boundaries where market_id = $1",
    [marketId],
  );
  return boundary && { ...boundary, place: placeOf(boundary.geometry) };
}

export async function deleteDerivedBoundary(sql: Sql, marketId: number): Promise<void> {
  await sql.query("delete from boundaries where market_id = $1 and source = 'derived'", [marketId]);
}
