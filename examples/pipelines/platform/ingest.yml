# yaml-language-server: $schema=../../../schema/pipeline.schema.json

name: ingest-hourly
description: Copies the hour's trips from the production database
team: data-platform
owners: [U0OWNER]
runbook: https://wiki.example.com/ingest
schedule: "@hourly"
alerts:
  escalate: { after: 30m, to: [S0ONCALL] }
tasks:
  extract:
    warehouse: { table: staging.trips, rows: 4200 }
  load:
    needs: [extract]
    warehouse: { table: raw.trips, rows: "{{ tasks.extract.output.rows }}" }
    pool: warehouse
    retries: 2
    retryDelay: 1m
---
name: ingest-payments
description: Loads the payment provider's daily settlement file
team: data-platform
owners: [U0OWNER]
schedule: "0 1 * * *"
tasks:
  landed:
    wait: { script: sh scripts/landed.sh, every: 10m } # It holds no worker between checks.
    timeout: 4h
  load:
    needs: [landed]
    warehouse: { table: raw.payments, rows: 81000, minutes: 9 }
    pool: warehouse
---
name: ingest-weather
description: Fetches the forecast for every market
team: data-platform
owners: [U0OWNER]
schedule: "30 0 * * *"
catchup: latest # An old forecast is of no use.
tasks:
  fetch:
    warehouse: { table: raw.weather, rows: 960, minutes: 2 }
    retries: 3
