{{- if kindIs "float64" .Values.image.tag }}
{{- fail "put image.tag in quotes: YAML reads it as a number, which loses its spelling" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "outhook.name" . }}
  labels: {{ include "outhook.labels" . }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{ include "outhook.labels" . }}
  template:
    metadata:
      labels: {{ include "outhook.labels" . }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ toJson .Values.serviceAccountName }}
      automountServiceAccountToken: false
      # They would add variables that start with OUTHOOK_.
      enableServiceLinks: false
      # The sleep below, and then 80 seconds to record the requests in flight, whose timeout may be 60s.
      terminationGracePeriodSeconds: 85
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ include "outhook.labels" . }}
      volumes: {{ toJson .Values.volumes }}
      containers:
        - name: outhook
          image: "{{ required "set image.repository" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args: [serve]
          env: {{ include "outhook.environment" . }}
          ports:
            - {name: http, containerPort: 8040}
          # A migration comes before the port opens.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 4
          # Requests keep coming until every node has heard that the pod is going.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          resources: {{ toJson .Values.resources }}
          volumeMounts: {{ toJson .Values.volumeMounts }}
