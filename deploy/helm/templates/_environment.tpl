{{- /* Every number of a values file is a float, which would print a million as 1e+06. */ -}}
{{- define "outhook.setting" -}}
{{- if kindIs "slice" . }}{{ join "," . }}{{ else if kindIs "float64" . }}{{ printf "%.0f" . }}{{ else }}{{ . }}{{ end -}}
{{- end }}

{{- define "outhook.environment" -}}
{{- $all := list (dict "name" "OUTHOOK_LISTEN" "value" "0.0.0.0:8040") }}
{{- $all = append $all (dict "name" "OUTHOOK_PUBLIC_URL" "value" (required "set publicUrl" .Values.publicUrl)) }}
{{- range $name, $key := .Values.secrets }}
{{- $all = append $all (dict "name" (print "OUTHOOK_" $name) "valueFrom" (dict "secretKeyRef" $key)) }}
{{- end }}
{{- range $name, $value := .Values.settings }}
{{- $all = append $all (dict "name" (print "OUTHOOK_" $name) "value" (include "outhook.setting" $value)) }}
{{- end }}
{{- $all = concat $all (.Values.extraEnv | default list) }}

{{- /* The API server refuses to apply a name twice, so the last one stays. The order matters to $(NAME). */}}
{{- $kept := list }}
{{- $seen := dict }}
{{- range reverse $all }}
{{- if not (hasKey $seen .name) }}{{ $kept = prepend $kept . }}{{ end }}
{{- $seen = set $seen .name true }}
{{- end }}
{{- toJson $kept }}
{{- end }}
