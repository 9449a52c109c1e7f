# yaml-language-server: $schema=../../../schema/pipeline.schema.json

name: trips-daily
description: Cleans yesterday's trips, and sums them by rider and by zone
team: data-platform
owners: [U0OWNER]
schedule: "30 1 * * *"
after:
  - { pipeline: ingest-hourly, offset: -1 } # All of yesterday's hours.
tasks:
  clean:
    warehouse: { table: core.trips, rows: 98000, minutes: 14 }
    pool: warehouse
    timeout: 1h
  by-rider:
    needs: [clean]
    warehouse: { table: core.rider_days, rows: 41000, minutes: 8 }
    pool: warehouse
  by-zone:
    needs: [clean]
    warehouse: { table: core.zone_hours, rows: 7200, minutes: 5 }
    pool: warehouse
  check:
    needs: [by-rider, by-zone]
    script: test "$ROWS" -gt 0 && echo "$ROWS trips passed the checks"
    env: { ROWS: "{{ tasks.clean.output.rows }}" }
