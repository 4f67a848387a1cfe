{{- define "outhook.name" -}}
{{- ternary .Release.Name (printf "%s-outhook" .Release.Name) (contains "outhook" .Release.Name) -}}
{{- end }}

{{- define "outhook.labels" -}}
{"app.kubernetes.io/name": "outhook", "app.kubernetes.io/instance": {{ quote .Release.Name }}}
{{- end }}
