{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "outhook.name" . }}
  labels: {{ include "outhook.labels" . | fromJson | merge (.Values.serviceMonitor.labels | default dict) | toJson }}
spec:
  # The alert rules look for the job "outhook".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{ include "outhook.labels" . }}
  endpoints:
    - port: http
      path: /metrics
      authorization:
        credentials: {{ toJson .Values.serviceMonitor.token }}
{{- end }}
