# yaml-language-server: $schema=../../../../schema/pipeline.schema.json

name: change-fare
description: Changes the fare per minute, once someone has approved it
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
