{{- include "scaleshim.fillDefaults" . -}}
{{- $fullname := include "cluster-autoscaler.fullname" . }}
{{- if not .Values.scaleshim.readOnly }}
---
apiVersion: v1
kind: ConfigMap
{{ include "scaleshim.metadata" (dict "root" . "name" (print $fullname "-externalgrpc")) }}
data:
  {{- dict "client.yaml" (include "scaleshim.clientFile" .) | toYaml | nindent 2 }}
{{- end }}

{{- if .Values.scaleshim.sources }}
---
apiVersion: v1
kind: ConfigMap
{{ include "scaleshim.metadata" (dict "root" . "name" (print $fullname "-sources")) }}
data:
  {{- dict "sources.yaml" (include "scaleshim.sourcesFile" .) | toYaml | nindent 2 }}
{{- end }}

{{- $priorities := .Values.expanderPriorities }}
{{- if and $priorities (include "scaleshim.usesPriorities" .) }}
---
apiVersion: v1
kind: ConfigMap
{{ include "scaleshim.metadata" (dict "root" . "name" "cluster-autoscaler-priority-expander" "annotations" .Values.priorityConfigMapAnnotations) }}
data:
  priorities: |-
    {{- if kindIs "string" $priorities }}
    {{- $priorities | nindent 4 }}
    {{- else }}
    {{- /* The autoscaler wants numbers as keys, which toYaml would quote. */}}
    {{- range $priority, $patterns := $priorities }}
    {{ int $priority }}:
      {{- toYaml $patterns | nindent 6 }}
    {{- end }}
    {{- end }}
{{- end }}
