{{- /* Unlike a release's name, a Service's begins with a letter and has no dot. */ -}}
{{- define "outhook.name" -}}
{{- $release := replace "." "-" .Release.Name }}
{{- if regexMatch "^[0-9]" $release }}outhook-{{ $release }}
{{- else if contains "outhook" $release }}{{ $release }}
{{- else }}{{ $release }}-outhook
{{- end }}
{{- end }}

{{- define "outhook.labels" -}}
{"app.kubernetes.io/name": "outhook", "app.kubernetes.io/instance": {{ quote .Release.Name }}}
{{- end }}
