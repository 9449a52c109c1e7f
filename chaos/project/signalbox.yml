admins: [U0ADMIN]
channels: { alerts: C0ALERTS }
pools: { warehouse: 3, cluster: 3 }
mds: { allowHosts: ["127.0.0.1"], requestsPerSecond: 100 }
connections:
  airflow: { type: airflow, url: { env: CHAOS_AIRFLOW_URL }, token: { env: CHAOS_AIRFLOW_TOKEN } }
