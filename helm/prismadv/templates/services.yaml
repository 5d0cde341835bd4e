{{- define "prismadv.service" -}}
apiVersion: v1
kind: Service
{{ include "prismadv.metadata" (list . dict) }}
spec:
  clusterIP: None
  selector: {{- include "prismadv.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ int .Values.http.port }}, targetPort: http}
{{- end }}
{{- include "prismadv.forEachService" (list . "prismadv.service") }}
