# yaml-language-server: $schema=../../../../schema/pipeline.schema.json

name: client-export
description: Delivers yesterday's trips to each client
team: partnerships
owners: [U0MEMBER]
partitions: client # One run for each key: PUT /v1/partitions/client/<key>
after:
  - { pipeline: trips-daily, task: clean } # It does not need the sums.
sla: "08:00"
tasks:
  extract:
    warehouse: { table: "exports.{{ partition.values.dataset }}", rows: 12000, minutes: 6 }
    pool: warehouse
  deliver:
    needs: [extract]
    script: sh scripts/publish.sh "$SIGNALBOX_PARTITION"
    concurrency: 1
    concurrencyKey: "{{ partition.key }}"
    retries: 3
---
name: weekly-review
description: Last week's ridership and revenue, for Monday's meeting
team: analytics
schedule: "0 7 * * mon"
after:
  - { pipeline: ridership-report, offset: -1 } # Its seven runs of last week.
  - { pipeline: revenue-daily, offset: -1 }
sla: "10:00"
tasks:
  build:
    forEach: [ridership, revenue, fleet] # Each has its own state, retries and log.
    warehouse: { table: "reports.weekly_{{ item }}", rows: 70, minutes: 12 }
    pool: warehouse
  tell:
    slack:
      channel: "#analytics"
      text: 'The review of the week from {{ date | add: "-7d" }} is ready, in {{ tasks.build.output.size }} parts.'
