# yaml-language-server: $schema=../../../schema/pipeline.schema.json

name: fleet-health
description: Lists the vehicles that are due for service
team: operations
owners: [S0OPS]
schedule: "0 4 * * *"
sla: 45m
tasks:
  batteries:
    warehouse: { table: ops.battery_wear, rows: 5400, minutes: 6 }
    pool: warehouse
  faults:
    warehouse: { table: ops.fault_codes, rows: 830, minutes: 3 }
    pool: warehouse
    onFailure: warn # Work orders can go out without the fault codes.
  work-orders:
    needs: [batteries, faults]
    when: "{{ tasks.batteries.output.rows > 0 }}"
    otherwise: skip-run # The run then shows that it had nothing to do.
    warehouse: { table: ops.work_orders, rows: 120 }
---
name: louisville-permit
description: Sends Louisville the fleet count that its permit asks for every two weeks
team: operations
owners: [S0OPS]
schedule: { every: 2w, at: "08:00" } # Counted from "start", which cron cannot do.
start: 2026-12-07
timezone: America/New_York
catchup: none
after:
  - { pipeline: mds-sync, partition: acme-louisville, fresh: 1h } # Trouble in another market does not hold it up.
tasks:
  count:
    warehouse: { table: ops.permit_counts, rows: 14, minutes: 2 }
