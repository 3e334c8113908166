{{/* Refuses values with which the pod would not work. values.schema.json has the checks that concern one key alone. */}}
{{- define "scaleshim.check" -}}
{{- $v := .Values -}}
{{- $own := $v.scaleshim -}}
{{- $line := include "scaleshim.commandLine" . | fromJson -}}
{{- $flags := include "scaleshim.sidecarFlags" . -}}

{{- if not $own.image -}}
  {{- fail "set scaleshim.image to the image that you built or mirrored" -}}
{{- end -}}
{{- $provider := get $line.values "cloud-provider" -}}
{{- if or (ne $provider $v.cloudProvider) (not (has $provider (list "aws" "azure"))) -}}
  {{- fail (printf "the autoscaler's --cloud-provider would be %q: set cloudProvider to aws or azure, and leave the flag to the chart" $provider) -}}
{{- end -}}
{{- if not (regexMatch `"--(nodes|node-group-auto-discovery|sources)=` $flags) -}}
  {{- fail "there is no group to serve: set autoDiscovery.clusterName, autoscalingGroups or scaleshim.sources" -}}
{{- end -}}
{{- if hasKey $line.values "kubernetes" -}}
  {{- fail "the autoscaler has --kubernetes, which scaleshim lacks: name that cluster in a --kubeconfig instead" -}}
{{- end -}}

{{- if eq $v.cloudProvider "azure" -}}
  {{- $vmType := get ($v.extraEnv | default dict) "ARM_VM_TYPE" | default $v.azureVMType | default "vmss" -}}
  {{- if not (has (lower (trim $vmType)) (list "vmss" "vmssflex")) -}}
    {{- fail (printf "the VM type is %q, and scaleshim serves only scale sets: keep the in-tree provider" $vmType) -}}
  {{- end -}}
  {{- if eq (get ($v.extraEnv | default dict) "AZURE_ENABLE_VMS_AGENT_POOLS" | toString | lower) "true" -}}
    {{- fail "AZURE_ENABLE_VMS_AGENT_POOLS is set, and scaleshim serves only scale sets: keep the in-tree provider" -}}
  {{- end -}}
{{- end -}}

{{- if $own.parking -}}
  {{- if ne $v.cloudProvider "azure" -}}
    {{- fail "scaleshim.parking is only for Azure scale sets" -}}
  {{- else if eq (include "cluster-autoscaler.serviceAccountName" .) "default" -}}
    {{- fail "scaleshim.parking would let every pod of the default service account delete Nodes: set rbac.serviceAccount.name" -}}
  {{- end -}}
{{- end -}}

{{- range $v.initContainers -}}
  {{- if eq (toString .name) "scaleshim" -}}
    {{- fail "initContainers has one named scaleshim, and the chart adds its own: start from the values that you had with the in-tree provider" -}}
  {{- end -}}
{{- end -}}
{{- $volumeNames := list -}}
{{- range include "scaleshim.volumes" . | fromJsonArray -}}
  {{- if has .name $volumeNames -}}
    {{- fail (printf "the pod would have two volumes named %s: rename yours" .name) -}}
  {{- end -}}
  {{- $volumeNames = append $volumeNames .name -}}
{{- end -}}

{{- if not $own.readOnly -}}
  {{- if hasKey $own.extraArgs "address" -}}
    {{- fail "scaleshim.extraArgs.address would cut scaleshim off from the autoscaler: to move the port for tools, set extra-address" -}}
  {{- end -}}
  {{- $kubernetes := $v.kubeTargetVersionOverride | default .Capabilities.KubeVersion.Version | toString -}}
  {{- if semverCompare "<1.29-0" $kubernetes -}}
    {{- fail (printf "Kubernetes is %s, and a native sidecar needs 1.29: if the cluster is newer, set kubeTargetVersionOverride" $kubernetes) -}}
  {{- end -}}
  {{- /* An image of another name may have its own numbers. */ -}}
  {{- if and (contains "cluster-autoscaler" $v.image.repository) (regexMatch `^v?1\.(1?\d|2[0-4])\.` (toString $v.image.tag)) -}}
    {{- fail (printf "image.tag is %v, and externalgrpc came with 1.25: use the release that matches your cluster" $v.image.tag) -}}
  {{- end -}}
{{- end -}}
{{- end -}}
