{{- range $object := .Values.extraObjects }}
---
{{ tpl (ternary $object (toYaml $object) (kindIs "string" $object)) $ }}
{{- end }}
