apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "outhook.name" . }}
  labels: {{ include "outhook.labels" . }}
spec:
  maxUnavailable: 1
  # While the database is away no pod is ready, which must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ include "outhook.labels" . }}
