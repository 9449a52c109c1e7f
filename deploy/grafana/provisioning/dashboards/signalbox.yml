apiVersion: 1
providers:
  - name: Signalbox
    type: file
    folder: Signalbox
    options:
      path: /var/lib/grafana/dashboards/signalbox
