{{- include "scaleshim.fillDefaults" . -}}
{{- /* A watcher deletes nothing. With rbac.create off, the permission is the user's to give. */}}
{{- if and .Values.scaleshim.parking .Values.rbac.create (not .Values.scaleshim.readOnly) }}
{{- $account := include "cluster-autoscaler.serviceAccountName" . }}
{{- $name := print "scaleshim-parking." .Release.Namespace "." $account }}
{{- $metadata := include "scaleshim.metadata" (dict "root" . "name" $name "clusterWide" true) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ $metadata }}
spec:
  # scaleshim shares the autoscaler's service account, so the autoscaler gains the verb too.
  # The autoscaler deletes no Node by itself, so this policy takes nothing away from it.
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], resources: [nodes], operations: [DELETE]}
  matchConditions:
    - name: only-this-account
      expression: {{ printf "request.userInfo.username == %q" (print "system:serviceaccount:" .Release.Namespace ":" $account) | toYaml }}
  validations:
    - expression: has(oldObject.spec.taints) && oldObject.spec.taints.exists(t, t.key == "ToBeDeletedByClusterAutoscaler")
      message: this account may delete only Nodes that have the taint ToBeDeletedByClusterAutoscaler
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ $metadata }}
spec:
  policyName: {{ quote $name }}
  validationActions: [Deny]
{{ include "scaleshim.role" (dict "root" . "kind" "ClusterRole" "name" $name "rules" `- {apiGroups: [""], resources: [nodes], verbs: [get, delete]}`) }}
{{- end }}
