{{- $identity := include "cluster-autoscaler.instance-name" . | fromYaml }}
{{- $fullname := include "cluster-autoscaler.fullname" . }}
{{- $service := .Values.service }}
{{- if $service.create }}
---
apiVersion: v1
kind: Service
{{ include "scaleshim.metadata" (dict "root" . "labels" $service.labels "annotations" $service.annotations) }}
spec:
  {{- $spec := pick $service "type" "clusterIP" "externalIPs" "loadBalancerIP" "loadBalancerSourceRanges" }}
  {{- include "scaleshim.given" (set $spec "selector" ($service.selector | default $identity)) | nindent 2 }}
  ports:
    - {name: {{ quote $service.portName }}, port: {{ int $service.servicePort }}, targetPort: 8085, protocol: TCP}
{{- end }}

{{- /* These two have only the labels that they are given, since a Prometheus selects by those. */}}
{{- with .Values.serviceMonitor }}
{{- if .enabled }}
{{- $labels := dict }}
{{- range $key, $value := .selector }}
  {{- $_ := set $labels $key (toString $value) }}
{{- end }}
{{- $endpoint := pick . "interval" "path" }}
{{- range $field, $rules := pick . "relabelings" "metricRelabelings" }}
  {{- $_ := set $endpoint $field (get (tpl (toYaml (dict "rules" $rules)) $ | fromYaml) "rules") }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "scaleshim.given" (dict "name" $fullname "namespace" .namespace "labels" $labels "annotations" .annotations) | nindent 2 }}
spec:
  namespaceSelector: {matchNames: [{{ quote $.Release.Namespace }}]}
  selector: {matchLabels: {{ toJson $identity }}}
  endpoints:
    - {{ include "scaleshim.given" (set $endpoint "port" $service.portName) | fromYaml | toJson }}
{{- end }}
{{- end }}

{{- with .Values.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "scaleshim.given" (dict "name" $fullname "namespace" .namespace "labels" .additionalLabels) | nindent 2 }}
spec:
  groups:
    - name: {{ quote $fullname }}
      {{- with .interval }}
      interval: {{ quote . }}
      {{- end }}
      rules:
        {{- tpl (toYaml .rules) $ | nindent 8 }}
{{- end }}
{{- end }}
