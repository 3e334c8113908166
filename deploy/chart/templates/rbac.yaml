{{- include "scaleshim.fillDefaults" . -}}
{{- $rbac := .Values.rbac }}
{{- $name := include "cluster-autoscaler.fullname" . }}
{{- if $rbac.create }}
{{- if $rbac.serviceAccount.create }}
{{- $annotations := include "scaleshim.filledAnnotations" (list . $rbac.serviceAccount.annotations) | fromYaml }}
apiVersion: v1
kind: ServiceAccount
{{ include "scaleshim.metadata" (dict "root" . "name" (include "cluster-autoscaler.serviceAccountName" .) "annotations" $annotations) }}
automountServiceAccountToken: {{ $rbac.serviceAccount.automountServiceAccountToken }}
{{- end }}
{{- if $rbac.clusterScoped }}
{{ include "scaleshim.role" (dict "root" . "kind" "ClusterRole" "name" $name "rules" (include "scaleshim.clusterRules" .)) }}
{{- end }}
{{ include "scaleshim.role" (dict "root" . "kind" "Role" "name" $name "rules" (include "scaleshim.namespaceRules" .)) }}
{{- end }}
{{- if include "scaleshim.grantsState" . }}
{{ include "scaleshim.role" (dict "root" . "kind" "Role" "name" (include "scaleshim.stateName" .) "rules" (include "scaleshim.stateRules" .)) }}
{{- end }}
