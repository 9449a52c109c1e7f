export const files = {
  "signalbox.yml":
    "admins: [U0ADMIN]\noperators: [S0OPS]\nchannels: { alerts: C0ALERTS }\npools: { warehouse: 2 }\n",
  "pipelines/all.yml": `
name: ingest
team: platform
owners: [U0OWNER]
schedule: "0 2 * * *"
tasks:
  fetch: { script: "echo fetched $SIGNALBOX_DATE", pool: warehouse }
  load: { needs: [fetch], script: "echo loading; test ! -e broken || { echo no route to warehouse; exit 1; }" }
---
name: report
team: analytics
owners: [U0ANA]
after: [ingest]
sla: "06:00"
tasks:
  build: { script: "true" }
---
name: greet
owners: [U0OWNER]
params:
  city: { type: string }
  password: { type: secret, required: false }
tasks:
  say:
    script: echo "hello $CITY"; echo '{"said":true}' > "$SIGNALBOX_OUTPUT"; test "$CITY" != nowhere
    env: { CITY: "{{ params.city }}" }
---
name: hold
owners: [U0OWNER]
tasks:
  wait: { event: never }
---
name: gate
tasks:
  ask: { approval: { approvers: [U0OPS], message: Ship it } }
---
name: landed
on: [orders]
tasks:
  count: { script: "true" }
`,
};
