# yaml-language-server: $schema=../../../../schema/pipeline.schema.json

name: revenue-daily
description: Books each day's settlements on top of the day before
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
schedule: { cron: "0 9 * * *", calendar: bank }
after:
  - { pipeline: revenue-daily, since: previous } # On a Monday, the weekend's runs too.
onUpstreamRerun: ask
tasks:
  transfer:
    warehouse: { table: "finance.payouts_since_{{ previousRun.date }}", rows: 14 }
