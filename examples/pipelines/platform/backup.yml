# yaml-language-server: $schema=../../../schema/pipeline.schema.json

# Cron runs this on the database's own machine: 0 3 * * * signalbox watch database-backup -- /opt/backup.sh
name: database-backup
description: Watches the nightly backup, which cron runs
team: data-platform
owners: [U0OWNER]
schedule: "0 3 * * *"
tasks:
  dump:
    heartbeat: { grace: 45m }
