# yaml-language-server: $schema=../schema/signalbox.schema.json

# The ids are those of the Slack sandbox.
admins: [U0ADMIN]
operators: [S0OPS]
channels: { alerts: C0ALERTS, digest: C0DATA }
digest: { at: "09:00", timezone: UTC }
teams:
  analytics: { owners: [U0ANA], channel: C0ANALYTICS }
  finance: { owners: [U0MEMBER], channel: C0DATA }
pools: { warehouse: 3 }
alertRules:
  - { match: { alertname: WarehouseDown }, holds: ["pool:warehouse"] }
# The sample operator is on this machine, and can take more than a real one.
mds: { allowHosts: ["127.0.0.1"], concurrentRequests: 4, requestsPerSecond: 200 }
