{{/* The autoscaler's own timeout, 5 s, is shorter than a write to the cloud may take. With parking, an increase may be two writes. */}}
{{- define "scaleshim.clientFile" -}}
address: unix:///var/run/scaleshim/grpc.sock
grpc_timeout: {{ ternary "60s" "30s" (not (empty .Values.scaleshim.parking)) }}
{{ end -}}

{{- define "scaleshim.sourcesFile" -}}
{{ tpl (toYaml (dict "sources" .Values.scaleshim.sources)) . }}
{{ end -}}

{{/* Not empty if the chart itself lets scaleshim write its ConfigMap. */}}
{{- define "scaleshim.grantsState" -}}
{{- if and .Values.rbac.create (not (hasKey .Values.scaleshim.extraArgs "state-configmap")) -}}
  {{- include "scaleshim.keepsState" . -}}
{{- end -}}
{{- end -}}
