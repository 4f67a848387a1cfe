{{- define "outhook.name" -}}
{{- ternary .Release.Name (printf "%s-outhook" .Release.Name) (contains "outhook" .Release.Name) -}}
{{- end }}

{{- define "outhook.labels" -}}
{"app.kubernetes.io/name": "outhook", "app.kubernetes.io/instance": {{ quote .Release.Name }}}
{{- end }}

{{- /* Every number of a values file is a float, which would print a million as 1e+06. */ -}}
{{- define "outhook.setting" -}}
{{- if kindIs "slice" . }}{{ join "," . }}{{ else if kindIs "float64" . }}{{ printf "%.0f" . }}{{ else }}{{ . }}{{ end -}}
{{- end }}
