{{- define "prismadv.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "prismadv.metadata" (list . dict) }}
spec:
  maxUnavailable: {{ toJson .own.maxUnavailable }}
  {{- /* A pod that waits for Kafka must not block a node's drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "prismadv.selector" . | nindent 6 }}
{{- end }}
{{- if .Values.disruptionBudgets.enabled }}
{{- include "prismadv.forEachService" (list . "prismadv.disruptionBudget") }}
{{- end }}
