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
