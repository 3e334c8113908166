{{/*
The two command lines. The values first give the one that an in-tree autoscaler would have. The flags of
its provider then move to scaleshim, so it does not matter which key or which file they came from.
Each of these templates returns JSON.
*/}}

{{/* Takes a map in the form of extraArgs. */}}
{{- define "scaleshim.flagsOf" -}}
{{- $flags := list -}}
{{- range $key, $value := . -}}
  {{- $flag := print "--" (first (splitList "_" $key)) -}}
  {{- $flags = append $flags (ternary $flag (printf "%s=%v" $flag $value) (kindIs "invalid" $value)) -}}
{{- end -}}
{{- toJson $flags -}}
{{- end -}}

{{- define "scaleshim.inTreeFlags" -}}
{{- $v := .Values -}}
{{- $flags := list (print "--cloud-provider=" $v.cloudProvider) (print "--namespace=" .Release.Namespace) -}}
{{- range $v.autoscalingGroups -}}
  {{- $flags = append $flags (printf "--nodes=%v:%v:%v" .minSize .maxSize .name) -}}
{{- end -}}
{{- with $v.autoDiscovery.clusterName -}}
  {{- if eq $v.cloudProvider "aws" -}}
    {{- $flags = append $flags (print "--node-group-auto-discovery=asg:tag=" (tpl (join "," $v.autoDiscovery.tags) $)) -}}
  {{- else -}}
    {{- $flags = append $flags (print "--node-group-auto-discovery=label:cluster-autoscaler-enabled=true,cluster-autoscaler-name=" (tpl (toString .) $)) -}}
  {{- end -}}
{{- end -}}
{{- if and $v.cloudConfigPath (eq $v.cloudProvider "aws") -}}
  {{- $flags = append $flags (print "--cloud-config=" $v.cloudConfigPath) -}}
{{- end -}}
{{- toJson (concat $flags (include "scaleshim.flagsOf" $v.extraArgs | fromJsonArray) (toStrings ($v.customArgs | default list))) -}}
{{- end -}}

{{/*
Sorts the in-tree flags into the provider's and the rest. It also gives the last value of each flag by its
name, since that is the one that counts.
*/}}
{{- define "scaleshim.commandLine" -}}
{{- $flags := list -}}
{{- range $word := include "scaleshim.inTreeFlags" . | fromJsonArray -}}
  {{- if regexMatch `(\s--|^--)(cloud-provider|cloud-config|nodes|node-group-auto-discovery)\s|\s--(cloud-provider|cloud-config|nodes|node-group-auto-discovery)=` $word -}}
    {{- fail (printf "the argument %q holds several words: make each flag one item, as --NAME=VALUE" $word) -}}
  {{- end -}}
  {{- $previous := last $flags -}}
  {{- if and (not (hasPrefix "-" $word)) (eq (len $previous.words) 1) (not (contains "=" (first $previous.words))) -}}
    {{- /* A value may be a word of its own. */ -}}
    {{- $_ := set $previous "value" $word -}}
    {{- $_ := set $previous "words" (append $previous.words $word) -}}
  {{- else -}}
    {{- $parts := splitn "=" 2 $word -}}
    {{- $flags = append $flags (dict "name" (trimPrefix "--" $parts._0 | replace "_" "-") "value" ($parts._1 | default "") "words" (list $word)) -}}
  {{- end -}}
{{- end -}}

{{- $provider := list -}}
{{- $others := list -}}
{{- $values := dict -}}
{{- range $flags -}}
  {{- $_ := set $values .name .value -}}
  {{- if has .name (list "cloud-config" "nodes" "node-group-auto-discovery") -}}
    {{- $provider = append $provider (print "--" .name "=" .value) -}}
  {{- else if ne .name "cloud-provider" -}}
    {{- $others = concat $others .words -}}
  {{- end -}}
{{- end -}}
{{- toJson (dict "provider" $provider "others" $others "values" $values) -}}
{{- end -}}

{{- define "scaleshim.autoscalerFlags" -}}
{{- if .Values.scaleshim.readOnly -}}
  {{- include "scaleshim.inTreeFlags" . -}}
{{- else -}}
  {{- $line := include "scaleshim.commandLine" . | fromJson -}}
  {{- $flags := concat (list "--cloud-provider=externalgrpc") $line.others (list "--cloud-config=/etc/externalgrpc/client.yaml") -}}
  {{- /* --balancing-label turns the comparison of all other labels off. */ -}}
  {{- if not (hasKey $line.values "balancing-label") -}}
    {{- range get (.Files.Get "files/unbalanced-labels.yaml" | fromYaml) .Values.cloudProvider -}}
      {{- $flag := print "--balancing-ignore-label=" . -}}
      {{- if not (has $flag $flags) -}}
        {{- $flags = append $flags $flag -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
  {{- toJson $flags -}}
{{- end -}}
{{- end -}}

{{/* Not empty if scaleshim keeps its state in a ConfigMap. With --kubeconfig, the chart's roles are in another cluster or for another user. */}}
{{- define "scaleshim.keepsState" -}}
{{- $line := include "scaleshim.commandLine" . | fromJson -}}
{{- if not (or $line.values.kubeconfig .Values.scaleshim.extraArgs.kubeconfig) -}}
true
{{- end -}}
{{- end -}}

{{- define "scaleshim.sidecarFlags" -}}
{{- $own := .Values.scaleshim -}}
{{- $line := include "scaleshim.commandLine" . | fromJson -}}
{{- $flags := ternary (list "--read-only") list (not (empty $own.readOnly)) -}}
{{- $flags = concat $flags (list (print "--cloud-provider=" .Values.cloudProvider)) $line.provider -}}

{{- $usual := list "--address=127.0.0.1:8086" "--metrics-address=:8087" -}}
{{- if not $own.readOnly -}}
  {{- /* The second address is for scaleshim status, and for grpcurl through a port-forward. */ -}}
  {{- $usual = list "--address=unix:///var/run/scaleshim/grpc.sock" "--extra-address=127.0.0.1:8086" "--metrics-address=:8087" "--pod-events" -}}
{{- end -}}
{{- with $line.values.kubeconfig -}}
  {{- $usual = append $usual (print "--kubeconfig=" .) -}}
{{- end -}}
{{- $status := get $line.values "status-config-map-name" -}}
{{- if or $status $line.values.kubeconfig (ne $line.values.namespace .Release.Namespace) -}}
  {{- $usual = append $usual (print "--autoscaler-status=" $line.values.namespace "/" ($status | default "cluster-autoscaler-status")) -}}
{{- end -}}
{{- if include "scaleshim.keepsState" . -}}
  {{- $usual = append $usual (print "--state-configmap=" (include "scaleshim.stateName" .)) -}}
{{- end -}}
{{- if $own.sources -}}
  {{- $usual = append $usual "--sources=/etc/scaleshim-sources/sources.yaml" -}}
{{- end -}}

{{- range $usual -}}
  {{- if not (hasKey $own.extraArgs (first (splitList "=" .) | trimPrefix "--")) -}}
    {{- $flags = append $flags . -}}
  {{- end -}}
{{- end -}}
{{- toJson (concat $flags (include "scaleshim.flagsOf" $own.extraArgs | fromJsonArray)) -}}
{{- end -}}

{{/* Not empty if the priority expander is among the autoscaler's. */}}
{{- define "scaleshim.usesPriorities" -}}
{{- $line := include "scaleshim.commandLine" . | fromJson -}}
{{- if has "priority" (splitList "," (get $line.values "expander")) -}}
true
{{- end -}}
{{- end -}}
