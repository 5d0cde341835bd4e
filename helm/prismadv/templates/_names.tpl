{{/* Starts with "prismadv", which the alerts look for in job names, and leaves a StatefulSet room for its suffixes. */}}
{{- define "prismadv.name" -}}
{{- $name := .Release.Name -}}
{{- if not (hasPrefix "prismadv" $name) }}{{ $name = print "prismadv-" $name }}{{ end -}}
{{- if or (gt (len $name) 42) (contains "." $name) -}}
{{- $name = printf "%s-%s" ($name | replace "." "-" | trunc 35 | trimSuffix "-") (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{/* Here and below, the context is the chart's, with .service and .own (its values) inside "prismadv.forEachService". */}}
{{- define "prismadv.objectName" -}}
{{ include "prismadv.name" . }}{{ with .service }}-{{ . }}{{ end }}
{{- end }}

{{- define "prismadv.selector" -}}
app.kubernetes.io/name: prismadv
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- with .service }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "prismadv.labels" -}}
{{ include "prismadv.selector" . }}
app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes the context and further labels. */}}
{{- define "prismadv.metadata" -}}
{{- $context := first . -}}
metadata:
  name: {{ include "prismadv.objectName" $context }}
  namespace: {{ quote $context.Release.Namespace }}
  labels: {{- merge (include "prismadv.labels" $context | fromYaml) (last . | default dict) | toYaml | nindent 4 }}
{{- end }}

{{/* Takes the context and a template's name, and renders it for each service. */}}
{{- define "prismadv.forEachService" -}}
{{- $root := first . }}
{{- $template := last . }}
{{- range $service := list "validator" "generator" "optimizer" }}
{{- $own := index $root.Values $service }}
{{- $spark := and (eq $service "validator") (ne (dig "settings" "engine" "spark" $own) "embedded") }}
{{- $context := dict "Values" $root.Values "Release" $root.Release "Chart" $root.Chart "service" $service "own" $own }}
{{- $_ := set $context "spark" $spark }}
{{- $_ := set $context "sparkMaster" (and $spark $root.Values.spark.master) }}
---
{{ include $template $context }}
{{- end }}
{{- end }}
