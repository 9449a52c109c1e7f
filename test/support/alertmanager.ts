import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort, startDaemon } from "../../scripts/platforms/daemon.ts";

/** The real Alertmanager, alone on loopback, sending every group to Signalbox as the docs set it up. */
export async function startAlertmanager(signalbox: { url: string; token: string }) {
  const dir = await mkdtemp(join(tmpdir(), "signalbox-alertmanager-"));
  const webhook = {
    url: `${signalbox.url}/v1/alerts/alertmanager`,
    send_resolved: true,
    http_config: { authorization: { credentials: signalbox.token } },
  };
  const timing = { group_wait: "0s", group_interval: "200ms", repeat_interval: "400ms" };
  const config = {
    route: { receiver: "signalbox", group_by: ["alertname"], ...timing },
    receivers: [{ name: "signalbox", webhook_configs: [webhook] }],
  };
  await writeFile(join(dir, "config.yml"), JSON.stringify(config));
  const address = `127.0.0.1:${await freePort()}`;
  const flags = [
    `--config.file=${dir}/config.yml`,
    `--storage.path=${dir}`,
    `--web.listen-address=${address}`,
  ];
  const daemon = startDaemon(
    ["/usr/bin/prometheus-alertmanager", ...flags, "--cluster.listen-address="],
    dir,
    {},
  );
  await daemon.until(() =>
    fetch(`http://${address}/-/ready`).then(
      ({ ok }) => ok,
      () => false,
    ),
  );
  return {
    async post(alerts: object[]) {
      const headers = { "content-type": "application/json" };
      const request = { method: "POST", headers, body: JSON.stringify(alerts) };
      const response = await fetch(`http://${address}/api/v2/alerts`, request);
      if (!response.ok) throw new Error(await response.text());
    },
    async notificationsSent() {
      const metrics = await (await fetch(`http://${address}/metrics`)).text();
      return Number(/^alertmanager_notifications_total\{integration="webhook"\} (\d+)/m.exec(metrics)![1]);
    },
    async stop() {
      await daemon.stop();
      await rm(dir, { recursive: true, force: true });
    },
  };
}
