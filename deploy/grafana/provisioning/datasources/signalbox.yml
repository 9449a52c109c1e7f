apiVersion: 1
datasources:
  - name: Signalbox
    uid: signalbox
    type: grafana-postgresql-datasource
    url: $__env{SIGNALBOX_DB_ADDRESS} # host:port
    user: signalbox_reader
    secureJsonData:
      password: $__env{SIGNALBOX_READER_PASSWORD}
    jsonData:
      database: $__env{SIGNALBOX_DB_NAME}
      sslmode: $__env{SIGNALBOX_DB_SSLMODE} # disable, require, verify-ca or verify-full
      postgresVersion: 1500
      maxOpenConns: 4
