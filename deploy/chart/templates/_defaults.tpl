{{/*
helm upgrade --reuse-values takes its defaults from the release's last chart, which may be the official one.
So each template file starts with this, which fills in what values.yaml would have.
*/}}
{{- define "scaleshim.fillDefaults" -}}
{{- $own := .Values.scaleshim | default dict -}}
{{- $_ := set .Values "scaleshim" $own -}}
{{- $defaults := dict
  "extraArgs" dict
  "resources" (dict "requests" (dict "cpu" "50m" "memory" "80Mi") "limits" (dict "memory" "256Mi"))
  "podMonitor" dict
  "alerts" dict
  "dashboard" dict -}}
{{- range $key, $value := $defaults -}}
  {{- if kindIs "invalid" (index $own $key) -}}
    {{- $_ := set $own $key $value -}}
  {{- end -}}
{{- end -}}
{{- $_ := set $own.podMonitor "interval" ($own.podMonitor.interval | default "30s") -}}
{{- $_ := set $own.dashboard "labels" ($own.dashboard.labels | default (dict "grafana_dashboard" "1")) -}}
{{- end -}}
