{{/* What the autoscaler may do in the whole cluster. scaleshim reads Nodes, pods and the status, and writes events, under the same rules. */}}
{{- define "scaleshim.clusterRules" -}}
{{- $read := ternary "[list, watch]" "[get, list, watch]" (not (empty .Values.scaleshim.minimalRBAC)) -}}
# To taint a node, drain it, and say why.
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, update]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
# To tell whether a pod may be evicted, and would come back.
- {apiGroups: [""], resources: [replicationcontrollers], verbs: {{ $read }}}
- {apiGroups: [apps], resources: [daemonsets, replicasets, statefulsets], verbs: {{ $read }}}
- {apiGroups: [batch], resources: [jobs], verbs: {{ $read }}}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
# To predict where the scheduler would put a pod.
- {apiGroups: [""], resources: [namespaces, persistentvolumeclaims, persistentvolumes, services], verbs: {{ $read }}}
- {apiGroups: [storage.k8s.io], resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments], verbs: {{ $read }}}
- {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaims, resourceslices], verbs: {{ $read }}}
{{- if not .Values.scaleshim.minimalRBAC }}
# For ProvisioningRequests, capacity buffers and quotas.
- {apiGroups: [autoscaling.x-k8s.io], resources: [provisioningrequests, provisioningrequests/status], verbs: [get, list, watch, update, patch]}
- {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers, capacityquotas], verbs: [get, list, watch]}
- {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers/status, capacityquotas/status], verbs: [update, patch]}
- {apiGroups: [""], resources: [podtemplates], verbs: [get, list, watch, create, update, patch]}
- {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch]}
# A release that moves here from the official chart loses no permission. --namespace may name any namespace.
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods/status], verbs: [update]}
- {apiGroups: [""], resources: [endpoints], verbs: [create, patch]}
- {apiGroups: [""], resources: [endpoints], resourceNames: [cluster-autoscaler], verbs: [get, update]}
- {apiGroups: [batch], resources: [cronjobs], verbs: [get, list, watch]}
- {apiGroups: [batch, extensions], resources: [jobs], verbs: [get, list, watch, patch]}
- {apiGroups: [extensions], resources: [daemonsets, replicasets], verbs: [get, list, watch]}
{{ include "scaleshim.leaseRules" . }}
{{- end }}
{{- with .Values.rbac.additionalRules }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{- define "scaleshim.leaseRules" -}}
# Leader election. RBAC cannot limit a create to one name.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: [get, update]}
{{- end -}}

{{/* What the autoscaler may do in its own namespace. */}}
{{- define "scaleshim.namespaceRules" -}}
{{- $flags := (include "scaleshim.commandLine" . | fromJson).values -}}
# The status report.
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: {{ list "cluster-autoscaler-status" (get $flags "status-config-map-name") | compact | uniq | toJson }}
  verbs: [get, update, delete]
{{- if or (include "scaleshim.usesPriorities" .) .Values.scaleshim.minimalRBAC }}
# For --expander=priority, which watches the whole namespace.
- {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
{{- end }}
{{- if include "scaleshim.usesPriorities" . }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-priority-expander], verbs: [get, update, delete]}
{{- end }}
{{- if eq (get $flags "leader-elect-resource-lock") "configmaps" }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler], verbs: [get, update]}
{{- end }}
{{- if or (not .Values.rbac.clusterScoped) .Values.scaleshim.minimalRBAC }}
{{ include "scaleshim.leaseRules" . }}
{{- end }}
{{- with .Values.rbac.additionalRules }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* A role and its binding to the pod's account. It takes a dict of root, kind, name and rules. */}}
{{- define "scaleshim.role" -}}
{{- $annotations := include "scaleshim.filledAnnotations" (list .root .root.Values.rbac.annotations) | fromYaml -}}
{{- $metadata := include "scaleshim.metadata" (dict "root" .root "name" .name "clusterWide" (eq .kind "ClusterRole") "annotations" $annotations) -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
{{ $metadata }}
rules:
  {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
{{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ quote .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "cluster-autoscaler.serviceAccountName" .root | quote }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end -}}

{{- define "scaleshim.stateRules" -}}
# scaleshim creates this ConfigMap itself, so that no deployment tool resets it.
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ include "scaleshim.stateName" . | quote }}], verbs: [get, update]}
{{- end -}}
