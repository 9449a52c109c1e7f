# yaml-language-server: $schema=../../../../schema/pipeline.schema.json

name: demand-model
description: Forecasts tomorrow's demand for each zone and hour
team: analytics
schedule: "0 2 * * *" # With both, it needs its slot and its parents.
after: [trips-daily, ingest-weather]
timeout: 3h # For the whole run.
tasks:
  features:
    warehouse: { table: ml.demand_features, rows: 172000, minutes: 11 }
    pool: warehouse
  train:
    needs: [features]
    warehouse: { table: ml.demand_forecast, rows: 7200, minutes: 24 }
    timeout: 2h
  drop-features:
    needs: [train]
    cleansUp: [features] # Also after a failure. A rerun then builds them again.
    warehouse: { table: ml.demand_features, rows: 0 }
---
name: ridership-report
description: The report that city managers read with their first coffee
team: analytics
after: [demand-model]
sla: "06:00"
priority: high
tasks:
  aggregate:
    warehouse: { table: reports.ridership, rows: 310, minutes: 7 }
    pool: warehouse
  publish:
    needs: [aggregate]
    script: sh scripts/publish.sh ridership
