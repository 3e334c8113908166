{{- $v := .Values }}
{{- $data := dict }}
{{- if eq $v.cloudProvider "azure" }}
  {{- $data = dict
    "SubscriptionID" $v.azureSubscriptionID "ResourceGroup" $v.azureResourceGroup "VMType" $v.azureVMType
    "TenantID" $v.azureTenantID "ClientID" $v.azureClientID "ClientSecret" $v.azureClientSecret
    "UserAssignedIdentityID" $v.azureUserAssignedIdentityID }}
{{- else if and $v.awsAccessKeyID $v.awsSecretAccessKey }}
  {{- $data = dict "AwsAccessKeyId" $v.awsAccessKeyID "AwsSecretAccessKey" $v.awsSecretAccessKey }}
{{- end }}
{{- if and $data (not $v.secretKeyRefNameOverride) }}
apiVersion: v1
kind: Secret
{{ include "scaleshim.metadata" (dict "root" .) }}
data:
  {{- range $key, $value := $data }}
  {{ $key }}: {{ $value | default "" | toString | b64enc | quote }}
  {{- end }}
{{- end }}
