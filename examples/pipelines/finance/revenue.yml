# yaml-language-server: $schema=../../../schema/pipeline.schema.json

name: revenue-daily
description: Books each day's settlements on top of the day before
team: finance
owners: [U0MEMBER]
after:
  - ingest-payments
  - { pipeline: revenue-daily, offset: -1 } # A running total needs its own past.
sla: "07:00"
tasks:
  reconcile:
    warehouse: { table: finance.revenue, rows: 81000, minutes: 16 }
    pool: warehouse
---
name: monthly-invoices
description: Bills clients for last month
team: finance
owners: [U0MEMBER]
schedule: { businessDay: 2, at: "06:00", calendar: bank }
after:
  - { pipeline: revenue-daily, offset: -1 }
onUpstreamRerun: ask # Invoices have been sent, so a rerun upstream must not send them again.
tasks:
  draft:
    warehouse: { table: finance.invoices, rows: 46, minutes: 20 }
    pool: warehouse
  office-hours:
    needs: [draft]
    wait: "09:00"
  send:
    needs: [office-hours]
    script: sh scripts/publish.sh invoices
---
name: partner-payouts
description: Pays partners their share, on days when the bank is open
team: finance
owners: [U0MEMBER]
schedule: { cron: "0 9 * * *", calendar: bank }
after:
  - { pipeline: revenue-daily, since: previous } # On a Monday, the weekend's runs too.
onUpstreamRerun: ask
tasks:
  transfer:
    warehouse: { table: "finance.payouts_since_{{ previousRun.date }}", rows: 14 }
---
name: change-fare
description: Changes the fare per minute, once someone has approved it
team: finance
owners: [U0MEMBER]
params:
  vehicle: { choices: [scooter, bike], label: Vehicle }
  cents: { type: number, label: Cents a minute }
tasks:
  approve:
    approval:
      approvers: [U0ADMIN, S0OPS]
      message: "Set the {{ params.vehicle }} fare to {{ params.cents }} cents a minute?"
  apply:
    needs: [approve]
    warehouse: { table: finance.fares, rows: 1, minutes: 5 }
