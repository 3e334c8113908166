{{/*
Names and labels. They come out as in the autoscaler's official chart, so that a release can move between
the two. Values may include these templates, so their own names are the same too.
*/}}

{{/* A parent chart's alias takes the place of the official chart's name. */}}
{{- define "scaleshim.longName" -}}
{{- $chart := ternary "cluster-autoscaler" .Chart.Name (eq .Chart.Name "scaleshim") -}}
{{- .Values.nameOverride | default (print .Values.cloudProvider "-" $chart) -}}
{{- end -}}

{{- define "scaleshim.shorten" -}}
{{- trimSuffix "-" (trunc 63 .) -}}
{{- end -}}

{{- define "cluster-autoscaler.name" -}}
{{- include "scaleshim.shorten" (include "scaleshim.longName" .) -}}
{{- end -}}

{{- define "cluster-autoscaler.fullname" -}}
{{- $parts := uniq (list .Release.Name (include "scaleshim.longName" .)) -}}
{{- include "scaleshim.shorten" (.Values.fullnameOverride | default (join "-" $parts)) -}}
{{- end -}}

{{- define "cluster-autoscaler.serviceAccountName" -}}
{{- $account := .Values.rbac.serviceAccount -}}
{{- $account.name | default (ternary (include "cluster-autoscaler.fullname" .) "default" (not (empty $account.create))) -}}
{{- end -}}

{{- define "cluster-autoscaler.chart" -}}
{{- include "scaleshim.shorten" (print .Chart.Name "-" (replace "+" "_" .Chart.Version)) -}}
{{- end -}}

{{- define "cluster-autoscaler.instance-name" -}}
{{- toYaml (dict "app.kubernetes.io/name" (include "cluster-autoscaler.name" .) "app.kubernetes.io/instance" .Release.Name) -}}
{{- end -}}

{{- define "cluster-autoscaler.labels" -}}
{{- $own := dict "app.kubernetes.io/managed-by" .Release.Service "helm.sh/chart" (include "cluster-autoscaler.chart" .) -}}
{{- include "scaleshim.layered" (list (include "cluster-autoscaler.instance-name" . | fromYaml) $own .Values.additionalLabels) -}}
{{- end -}}

{{/* The name of the ConfigMap that holds scaleshim's state, and of the role that lets it write there. */}}
{{- define "scaleshim.stateName" -}}
{{- include "cluster-autoscaler.fullname" . }}-scaleshim
{{- end -}}

{{/* Takes a list of maps, and gives their entries as YAML. A later map wins. */}}
{{- define "scaleshim.layered" -}}
{{- $all := dict -}}
{{- range $layer := . -}}
  {{- range $key, $value := $layer -}}
    {{- $_ := set $all $key $value -}}
  {{- end -}}
{{- end -}}
{{- toYaml $all -}}
{{- end -}}

{{/* Takes a map, and gives those of its entries that are not empty as YAML. */}}
{{- define "scaleshim.given" -}}
{{- $given := dict -}}
{{- range $key, $value := . -}}
  {{- if $value -}}
    {{- $_ := set $given $key $value -}}
  {{- end -}}
{{- end -}}
{{- if $given -}}
  {{- toYaml $given -}}
{{- end -}}
{{- end -}}

{{/*
An object's metadata. It takes a dict of root, and optionally name, namespace, clusterWide, annotations,
and labels to add to the usual ones.
*/}}
{{- define "scaleshim.metadata" -}}
metadata:
  name: {{ .name | default (include "cluster-autoscaler.fullname" .root) | quote }}
  {{- if not .clusterWide }}
  namespace: {{ .namespace | default .root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "scaleshim.layered" (list (include "cluster-autoscaler.labels" .root | fromYaml) .labels) | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end -}}

{{/* Takes the root and annotations, and fills in the templates in their keys and values. */}}
{{- define "scaleshim.filledAnnotations" -}}
{{- $root := first . -}}
{{- $filled := dict -}}
{{- range $key, $value := last . -}}
  {{- $text := tpl (toString $value) $root -}}
  {{- /* The official chart writes a value bare, so "true" has to be given there in a second pair of quotes. */ -}}
  {{- if regexMatch `^(".*"|'.*')$` $text -}}
    {{- $text = get (fromYaml (print "text: " $text)) "text" -}}
  {{- end -}}
  {{- $_ := set $filled (tpl $key $root) $text -}}
{{- end -}}
{{- toYaml $filled -}}
{{- end -}}
