# yaml-language-server: $schema=../../../schema/pipeline.schema.json

name: warehouse-outage
description: In the demo, the warehouse is down for as long as this runs
team: data-platform
owners: [U0OWNER]
tasks:
  down: { wait: 45s }
