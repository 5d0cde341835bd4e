{{- if not .Values.serviceAccount.existing }}
apiVersion: v1
kind: ServiceAccount
{{ include "prismadv.metadata" (list . dict) }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}
