{{- with .Values.podDisruptionBudget }}
{{- if and .minAvailable .maxUnavailable }}
  {{- fail "podDisruptionBudget has both minAvailable and maxUnavailable, which is 1 by default: set one of them to null" }}
{{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "scaleshim.metadata" (dict "root" $ "annotations" .annotations) }}
spec:
  {{- $selector := dict "matchLabels" (.selector | default (include "cluster-autoscaler.instance-name" $ | fromYaml)) }}
  {{- include "scaleshim.given" (set (pick . "minAvailable" "maxUnavailable") "selector" $selector) | nindent 2 }}
{{- end }}

{{- if .Values.vpa.enabled }}
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
{{ include "scaleshim.metadata" (dict "root" .) }}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "cluster-autoscaler.fullname" . | quote }}}
  updatePolicy: {updateMode: {{ quote .Values.vpa.updateMode }}}
  recommenders: [{name: {{ quote .Values.vpa.recommender }}}]
  resourcePolicy:
    containerPolicies:
      - {{ merge (dict "containerName" (include "cluster-autoscaler.name" .)) (.Values.vpa.containerPolicy | default dict) | toJson }}
      # A lower limit would not lower its GOMEMLIMIT.
      - {containerName: scaleshim, mode: "Off"}
{{- end }}
