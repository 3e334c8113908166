{{/* The variables, mounts and volumes that the values give. Each of these templates returns a list in JSON. */}}

{{- define "scaleshim.variables" -}}
{{- $v := .Values -}}
{{- $fullname := include "cluster-autoscaler.fullname" . -}}
{{- $secret := $v.secretKeyRefNameOverride | default $fullname -}}

{{- /* Each is a name with a value, or with the name and the key of a Secret. */ -}}
{{- $cloud := list -}}
{{- $region := tpl ($v.awsRegion | default "") . -}}
{{- if eq $v.cloudProvider "azure" -}}
  {{- $cloud = list
    (list "ARM_SUBSCRIPTION_ID" $secret "SubscriptionID")
    (list "ARM_RESOURCE_GROUP" $secret "ResourceGroup")
    (list "ARM_VM_TYPE" $secret "VMType")
    (list "AZURE_ENABLE_FORCE_DELETE" $v.azureEnableForceDelete)
    (list "AZURE_ENABLE_VMSS_ETAG" $v.azureEnableVMSSEtag) -}}
  {{- if $v.azureUseWorkloadIdentityExtension -}}
    {{- $cloud = append $cloud (list "ARM_USE_WORKLOAD_IDENTITY_EXTENSION" true) -}}
  {{- else if $v.azureUseManagedIdentityExtension -}}
    {{- /* In the official chart too, secretKeyRefNameOverride does not apply to this one. */ -}}
    {{- $cloud = concat $cloud (list (list "ARM_USE_MANAGED_IDENTITY_EXTENSION" true) (list "ARM_USER_ASSIGNED_IDENTITY_ID" $fullname "UserAssignedIdentityID")) -}}
  {{- else -}}
    {{- $cloud = concat $cloud (list (list "ARM_TENANT_ID" $secret "TenantID") (list "ARM_CLIENT_ID" $secret "ClientID") (list "ARM_CLIENT_SECRET" $secret "ClientSecret")) -}}
  {{- end -}}
{{- else if $region -}}
  {{- $cloud = list (list "AWS_REGION" $region) -}}
  {{- if $v.awsAccessKeyID -}}
    {{- $cloud = append $cloud (list "AWS_ACCESS_KEY_ID" $secret "AwsAccessKeyId") -}}
  {{- end -}}
  {{- if $v.awsSecretAccessKey -}}
    {{- $cloud = append $cloud (list "AWS_SECRET_ACCESS_KEY" $secret "AwsSecretAccessKey") -}}
  {{- end -}}
{{- end -}}
{{- range $name, $value := $v.extraEnv -}}
  {{- $cloud = append $cloud (list $name $value) -}}
{{- end -}}

{{- $variables := list
  (dict "name" "POD_NAMESPACE" "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.namespace")))
  (dict "name" "SERVICE_ACCOUNT" "valueFrom" (dict "fieldRef" (dict "fieldPath" "spec.serviceAccountName"))) -}}
{{- range $cloud -}}
  {{- if eq (len .) 2 -}}
    {{- $variables = append $variables (dict "name" (first .) "value" (ternary "" (toString (last .)) (kindIs "invalid" (last .)))) -}}
  {{- else -}}
    {{- $variables = append $variables (dict "name" (first .) "valueFrom" (dict "secretKeyRef" (dict "name" (index . 1) "key" (last .)))) -}}
  {{- end -}}
{{- end -}}
{{- range $kind, $references := dict "configMapKeyRef" $v.extraEnvConfigMaps "secretKeyRef" $v.extraEnvSecrets -}}
  {{- range $name, $from := $references -}}
    {{- $variables = append $variables (dict "name" $name "valueFrom" (dict $kind (dict "name" ($from.name | default $fullname) "key" $from.key))) -}}
  {{- end -}}
{{- end -}}
{{- toJson $variables -}}
{{- end -}}

{{- define "scaleshim.variableSources" -}}
{{- $sources := list -}}
{{- with .Values.envFromSecret -}}
  {{- $sources = append $sources (dict "secretRef" (dict "name" .)) -}}
{{- end -}}
{{- with .Values.envFromConfigMap -}}
  {{- $sources = append $sources (dict "configMapRef" (dict "name" .)) -}}
{{- end -}}
{{- toJson $sources -}}
{{- end -}}

{{- define "scaleshim.mounts" -}}
{{- $mounts := list -}}
{{- range $name, $secret := .Values.extraVolumeSecrets -}}
  {{- $mounts = append $mounts (dict "name" $name "mountPath" $secret.mountPath "readOnly" true) -}}
{{- end -}}
{{- toJson (concat $mounts (.Values.extraVolumeMounts | default list)) -}}
{{- end -}}

{{/* It adds scaleshim's own. */}}
{{- define "scaleshim.volumes" -}}
{{- $fullname := include "cluster-autoscaler.fullname" . -}}
{{- $volumes := list -}}
{{- range $name, $secret := .Values.extraVolumeSecrets -}}
  {{- $source := dict "secretName" ($secret.name | default $fullname) "items" $secret.items -}}
  {{- $volumes = append $volumes (dict "name" $name "secret" (include "scaleshim.given" $source | fromYaml)) -}}
{{- end -}}
{{- $volumes = concat $volumes (.Values.extraVolumes | default list) -}}
{{- if not .Values.scaleshim.readOnly -}}
  {{- $volumes = append $volumes (dict "name" "externalgrpc" "configMap" (dict "name" (print $fullname "-externalgrpc"))) -}}
  {{- $volumes = append $volumes (dict "name" "scaleshim-socket" "emptyDir" dict) -}}
{{- end -}}
{{- if .Values.scaleshim.sources -}}
  {{- $volumes = append $volumes (dict "name" "scaleshim-sources" "configMap" (dict "name" (print $fullname "-sources"))) -}}
{{- end -}}
{{- toJson $volumes -}}
{{- end -}}
