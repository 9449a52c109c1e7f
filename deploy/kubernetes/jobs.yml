# Where `kubernetes` tasks run, and all that Signalbox may do there. See docs/kubernetes.md.
# Whoever can make a Job can read every Secret in its namespace, so this is not Signalbox's own namespace.
apiVersion: v1
kind: Namespace
metadata:
  name: signalbox-jobs
  labels:
    # A task's `spec` cannot then ask for a privileged container or the node's files.
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: signalbox, namespace: signalbox-jobs }
rules:
  - { apiGroups: [batch], resources: [jobs], verbs: [create, get, patch, delete] }
  - { apiGroups: [""], resources: [pods, events], verbs: [list] }
  - { apiGroups: [""], resources: [pods/log], verbs: [get] }
  # For a task's `env`. Each Secret is deleted with its Job.
  - { apiGroups: [""], resources: [secrets], verbs: [create] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: signalbox, namespace: signalbox-jobs }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: signalbox }
subjects:
  - { kind: ServiceAccount, name: signalbox-worker, namespace: signalbox }
