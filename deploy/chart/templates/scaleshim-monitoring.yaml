{{- include "scaleshim.fillDefaults" . -}}
{{- $own := .Values.scaleshim }}
{{- $name := print (include "cluster-autoscaler.fullname" .) "-scaleshim" }}
{{- if $own.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "scaleshim.metadata" (dict "root" . "name" $name "namespace" $own.podMonitor.namespace "labels" $own.podMonitor.labels) }}
spec:
  namespaceSelector: {matchNames: [{{ quote .Release.Namespace }}]}
  selector:
    matchLabels:
      {{- include "cluster-autoscaler.instance-name" . | nindent 6 }}
  podMetricsEndpoints:
    - {port: shim-metrics, interval: {{ quote $own.podMonitor.interval }}}
{{- end }}

{{- if $own.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "scaleshim.metadata" (dict "root" . "name" $name "namespace" $own.alerts.namespace "labels" $own.alerts.labels) }}
spec:
  {{- (.Files.Get "files/alerts.yaml" | fromYaml).spec | toYaml | nindent 2 }}
{{- end }}

{{- if $own.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "scaleshim.metadata" (dict "root" . "name" (print $name "-dashboard") "namespace" $own.dashboard.namespace "labels" $own.dashboard.labels) }}
data:
  scaleshim.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
