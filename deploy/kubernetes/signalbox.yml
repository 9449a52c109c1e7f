# Two schedulers that also serve Slack and the API, and two workers. Postgres and Redis are yours to provide.
# Put in your own image, and make the Secret `signalbox`: see docs/kubernetes.md.
apiVersion: v1
kind: Namespace
metadata:
  name: signalbox
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Its only rights are in jobs.yml.
apiVersion: v1
kind: ServiceAccount
metadata: { name: signalbox-worker, namespace: signalbox }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: signalbox-scheduler, namespace: signalbox }
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: signalbox, app.kubernetes.io/component: scheduler }
  template:
    metadata:
      labels: { app.kubernetes.io/name: signalbox, app.kubernetes.io/component: scheduler }
    spec:
      automountServiceAccountToken: false
      # It runs no tasks, so it has none to wait for.
      terminationGracePeriodSeconds: 60
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: signalbox
          image: registry.example.com/signalbox:1
          args: [start, --role, "slack,scheduler"]
          envFrom:
            - secretRef: { name: signalbox }
          # The port closes at SIGTERM, so the Service is first given time to stop sending to it.
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
          ports:
            - { name: http, containerPort: 3000 }
          # The first start after an upgrade migrates the database, and is given half an hour.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 900
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
            # A process that has hung will not drain.
            terminationGracePeriodSeconds: 30
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: signalbox-worker, namespace: signalbox }
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: signalbox, app.kubernetes.io/component: worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: signalbox, app.kubernetes.io/component: worker }
    spec:
      serviceAccountName: signalbox-worker
      # Longer than SIGNALBOX_DRAIN, the time that running tasks are given to finish. An idle worker stops at once.
      terminationGracePeriodSeconds: 86460
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: signalbox
          image: registry.example.com/signalbox:1
          args: [start, --role, worker]
          envFrom:
            - secretRef: { name: signalbox }
          env:
            - { name: SIGNALBOX_DRAIN, value: 24h }
          ports:
            - { name: http, containerPort: 3000 }
          # The first start after an upgrade migrates the database, and is given half an hour.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 900
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
            # A process that has hung will not drain.
            terminationGracePeriodSeconds: 30
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
---
apiVersion: v1
kind: Service
metadata: { name: signalbox, namespace: signalbox }
spec:
  selector: { app.kubernetes.io/name: signalbox, app.kubernetes.io/component: scheduler }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: signalbox-scheduler, namespace: signalbox }
spec:
  maxUnavailable: 1
  # An outage of Postgres or Slack makes every pod unready, and must not hold up the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: signalbox, app.kubernetes.io/component: scheduler }
