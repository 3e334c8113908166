{{- include "scaleshim.fillDefaults" . -}}
{{- include "scaleshim.check" . -}}
{{- $v := .Values -}}
{{- $own := $v.scaleshim -}}
{{- $identity := include "cluster-autoscaler.instance-name" . | fromYaml -}}
{{- $mounts := include "scaleshim.mounts" . | fromJsonArray -}}
{{- if not $own.readOnly -}}
  {{- $mounts = append $mounts (dict "name" "externalgrpc" "mountPath" "/etc/externalgrpc" "readOnly" true) -}}
  {{- $mounts = append $mounts (dict "name" "scaleshim-socket" "mountPath" "/var/run/scaleshim") -}}
{{- end -}}
{{- /* Both programs read their files once, so a change to one has to replace the pod. */ -}}
{{- $annotations := deepCopy ($v.podAnnotations | default dict) -}}
{{- if or $own.sources $own.parking -}}
  {{- $_ := set $annotations "checksum/scaleshim" (print (include "scaleshim.clientFile" .) (include "scaleshim.sourcesFile" .) | sha256sum) -}}
{{- end -}}
{{- $pullSecrets := list -}}
{{- range $v.image.pullSecrets -}}
  {{- $pullSecrets = append $pullSecrets (dict "name" .) -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "scaleshim.metadata" (dict "root" . "annotations" $v.deployment.annotations) }}
spec:
  {{- range $field, $number := dict "replicas" $v.replicaCount "revisionHistoryLimit" $v.revisionHistoryLimit }}
  {{- if not (kindIs "invalid" $number) }}
  {{ $field }}: {{ int $number }}
  {{- end }}
  {{- end }}
  {{- with $v.updateStrategy }}
  strategy:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "scaleshim.layered" (ternary (list $identity $v.podLabels) (list $v.deployment.selector) (empty $v.deployment.selector)) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "scaleshim.layered" (list $identity $v.additionalLabels $v.podLabels) | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- $settings := pick $v "priorityClassName" "securityContext" "hostNetwork" "dnsPolicy" "dnsConfig" "nodeSelector" "affinity" "tolerations" "topologySpreadConstraints" }}
      {{- $_ := set $settings "serviceAccountName" (include "cluster-autoscaler.serviceAccountName" .) }}
      {{- $_ := set $settings "imagePullSecrets" $pullSecrets }}
      {{- include "scaleshim.given" $settings | nindent 6 }}
      {{- if not (or $own.readOnly (include "scaleshim.grantsState" .)) }}
      # Without its ConfigMap scaleshim has no successor, and must finish its writes before it stops.
      terminationGracePeriodSeconds: 150
      {{- end }}
      {{- if or $v.initContainers (not $own.readOnly) }}
      initContainers:
        {{- with $v.initContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- /* It goes last, since the others may prepare its credentials. */}}
        {{- if not $own.readOnly }}
        {{- include "scaleshim.sidecar" . | nindent 8 }}
        {{- end }}
      {{- end }}
      containers:
        - name: {{ include "cluster-autoscaler.name" . | toYaml }}
          image: {{ printf "%v:%v" $v.image.repository $v.image.tag | toYaml }}
          command:
            {{- prepend (include "scaleshim.autoscalerFlags" . | fromJsonArray) "./cluster-autoscaler" | toYaml | nindent 12 }}
          {{- include "scaleshim.given" (dict
            "imagePullPolicy" $v.image.pullPolicy
            "env" (include "scaleshim.variables" . | fromJsonArray)
            "envFrom" (include "scaleshim.variableSources" . | fromJsonArray)
            "resources" $v.resources
            "securityContext" $v.containerSecurityContext
            "volumeMounts" $mounts) | nindent 10 }}
          ports: [{containerPort: 8085}]
          livenessProbe:
            httpGet: {path: /health-check, port: 8085}
        {{- /* As an ordinary container, a watcher that cannot start does not hold the autoscaler up. */}}
        {{- if $own.readOnly }}
        {{- include "scaleshim.sidecar" . | nindent 8 }}
        {{- end }}
      {{- with include "scaleshim.volumes" . | fromJsonArray }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
