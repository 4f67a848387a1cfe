apiVersion: v1
kind: Service
metadata:
  name: {{ include "outhook.name" . }}
  labels: {{ include "outhook.labels" . }}
spec:
  selector: {{ include "outhook.labels" . }}
  ports:
    - {name: http, port: 8040, targetPort: http}
