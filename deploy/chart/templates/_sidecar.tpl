{{- define "scaleshim.sidecar" -}}
{{- $own := .Values.scaleshim -}}
{{- $metricsAddress := get $own.extraArgs "metrics-address" | default ":8087" -}}
- name: scaleshim
  {{- if not $own.readOnly }}
  # A native sidecar: it starts before the autoscaler and stops after it.
  restartPolicy: Always
  {{- end }}
  image: {{ toYaml $own.image }}
  args:
    {{- prepend (include "scaleshim.sidecarFlags" . | fromJsonArray) "serve" | toYaml | nindent 4 }}
  {{- include "scaleshim.given" (dict
    "env" (include "scaleshim.sidecarVariables" . | fromJsonArray)
    "envFrom" (include "scaleshim.variableSources" . | fromJsonArray)
    "volumeMounts" (include "scaleshim.sidecarMounts" . | fromJsonArray)
    "resources" $own.resources) | nindent 2 }}
  ports:
    - {name: shim-metrics, containerPort: {{ last (splitList ":" $metricsAddress) | int }}}
  {{- /* A watcher that cannot read the cloud must not make the pod unready. */}}
  {{- if not $own.readOnly }}
  {{- if not (include "scaleshim.mayNeedNeighbour" .) }}
  # Holds the autoscaler back until the cloud has been read, which can take minutes for a large fleet.
  startupProbe:
    httpGet: {path: /readyz, port: shim-metrics}
    periodSeconds: 2
    failureThreshold: 150
  {{- end }}
  readinessProbe:
    httpGet: {path: /readyz, port: shim-metrics}
    timeoutSeconds: 5
  {{- end }}
  livenessProbe:
    httpGet: {path: /healthz, port: shim-metrics}
    timeoutSeconds: 5
    failureThreshold: 6
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
    {{- /* The same user can read the same files, and passes the same admission rules. */}}
    {{- with pick (.Values.containerSecurityContext | default dict) "runAsUser" "runAsGroup" "runAsNonRoot" "seLinuxOptions" "seccompProfile" "appArmorProfile" }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end -}}

{{/* Has Go collect garbage before the memory limit is reached: 200 MiB of 256. Empty if there is no limit. */}}
{{- define "scaleshim.goMemoryLimit" -}}
{{- $limits := get (.Values.scaleshim.resources | default dict) "limits" | default dict -}}
{{- with $limits.memory -}}
  {{- $unit := regexFind "[kKMGT]i?$" (toString .) -}}
  {{- $bytesPerUnit := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
  {{- $mebibytes := divf (mulf (trimSuffix $unit (toString .) | float64) (get $bytesPerUnit $unit)) 1048576 -}}
  {{- mulf $mebibytes 0.78125 | int }}MiB
{{- end -}}
{{- end -}}

{{- define "scaleshim.sidecarVariables" -}}
{{- $variables := list -}}
{{- with include "scaleshim.goMemoryLimit" . -}}
  {{- $variables = append $variables (dict "name" "GOMEMLIMIT" "value" .) -}}
{{- end -}}
{{- $all := include "scaleshim.variables" . -}}
{{- $mounts := include "scaleshim.mounts" . -}}
{{- $uses := print $all $mounts (include "scaleshim.sidecarFlags" .) -}}
{{- $hasHome := false -}}
{{- range fromJsonArray $all -}}
  {{- $isForAutoscaler := has .name (list "GOMEMLIMIT" "GOMAXPROCS" "GOGC" "POD_NAMESPACE" "SERVICE_ACCOUNT") -}}
  {{- if or (not $isForAutoscaler) (contains (print "$(" .name ")") $uses) -}}
    {{- $variables = append $variables . -}}
  {{- end -}}
  {{- $hasHome = or $hasHome (eq .name "HOME") -}}
{{- end -}}
{{- /* AWS's SDK looks for ~/.aws, and the user of scaleshim's image has no home of its own. */ -}}
{{- range fromJsonArray $mounts -}}
  {{- $parts := splitList "/.aws/" (print .mountPath "/") -}}
  {{- if and (gt (len $parts) 1) (not $hasHome) -}}
    {{- $variables = append $variables (dict "name" "HOME" "value" (clean (print "/" (first $parts)))) -}}
    {{- $hasHome = true -}}
  {{- end -}}
{{- end -}}
{{- toJson $variables -}}
{{- end -}}

{{/* Which files hold credentials cannot be told from here, so it gets all but one that would hide its binary. */}}
{{- define "scaleshim.sidecarMounts" -}}
{{- $mounts := list -}}
{{- range include "scaleshim.mounts" . | fromJsonArray -}}
  {{- if not (hasPrefix (print (clean (print "/" .mountPath)) "/") "/usr/local/bin/scaleshim/") -}}
    {{- $mounts = append $mounts (set . "readOnly" true) -}}
  {{- end -}}
{{- end -}}
{{- if not .Values.scaleshim.readOnly -}}
  {{- $mounts = append $mounts (dict "name" "scaleshim-socket" "mountPath" "/var/run/scaleshim") -}}
{{- end -}}
{{- if .Values.scaleshim.sources -}}
  {{- $mounts = append $mounts (dict "name" "scaleshim-sources" "mountPath" "/etc/scaleshim-sources" "readOnly" true) -}}
{{- end -}}
{{- toJson $mounts -}}
{{- end -}}

{{/*
Not empty if reading the cloud may take a container that a webhook adds, such as a mesh's proxy. No such
container starts before the sidecar's start-up probe has passed.
*/}}
{{- define "scaleshim.mayNeedNeighbour" -}}
{{- range $name, $value := .Values.extraEnv -}}
  {{- $isLoopback := regexMatch `(?i)(^|[/@])(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])([:/]|$)` (toString $value) -}}
  {{- if and $isLoopback (ne (upper $name) "NO_PROXY") -}}
    true
  {{- end -}}
{{- end -}}
{{- range $key, $value := include "scaleshim.layered" (list .Values.additionalLabels .Values.podLabels .Values.podAnnotations) | fromYaml -}}
  {{- if and (regexMatch "[/-](inject|injection)$" $key) (not (has (toString $value) (list "false" "disabled"))) -}}
    true
  {{- end -}}
{{- end -}}
{{- end -}}
