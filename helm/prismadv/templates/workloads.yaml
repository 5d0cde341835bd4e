{{- define "prismadv.workload" -}}
{{- $validator := eq .service "validator" -}}
apiVersion: apps/v1
{{- /* A StatefulSet gives each validator a name that outlasts its pod, for its transactional id. */}}
kind: {{ $validator | ternary "StatefulSet" "Deployment" }}
{{ include "prismadv.metadata" (list . dict) }}
spec:
  {{- if $validator }}
  serviceName: {{ include "prismadv.objectName" . }}
  podManagementPolicy: Parallel
  {{- if not .own.autoscaling.enabled }}
  replicas: {{ int .own.replicas }}
  {{- end }}
  {{- else }}
  {{- /* The generator refuses to start with no owner. */}}
  replicas: {{ and (eq .service "generator") (empty .Values.owners) | ternary 0 1 }}
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- include "prismadv.selector" . | nindent 6 }}
  template: {{- include "prismadv.pod" . | nindent 4 }}
{{- end }}
{{- include "prismadv.forEachService" (list . "prismadv.workload") }}
