{{- define "prismadv.networkPolicy" -}}
{{- $spark := .Values.spark }}
{{- $egress := concat .Values.networkPolicy.egress (.own.egress | default list) }}
{{- if and .sparkMaster (not $spark.peers) }}
{{- fail "spark.master needs spark.peers, or the network policy would keep its workers from the validators" }}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "prismadv.metadata" (list . dict) }}
spec:
  podSelector:
    matchLabels: {{- include "prismadv.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $egress }}, Egress{{ end }}]
  {{- if or .Values.networkPolicy.metricsFrom .sparkMaster }}
  ingress:
    {{- /* A rule with no peers would admit everyone. */}}
    {{- with .Values.networkPolicy.metricsFrom }}
    - from: {{ toJson . }}
      ports: [{port: {{ int $.Values.http.port }}}]
    {{- end }}
    {{- if .sparkMaster }}
    - from: {{ toJson $spark.peers }}
      ports: [{port: {{ int $spark.driverPort }}}, {port: {{ int $spark.blockManagerPort }}}]
    {{- end }}
  {{- end }}
  {{- if $egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- if .sparkMaster }}
    {{- /* Executors listen on ports of their own choice. */}}
    - to: {{ toJson $spark.peers }}
    {{- end }}
    {{- toYaml $egress | nindent 4 }}
  {{- end }}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
{{- include "prismadv.forEachService" (list . "prismadv.networkPolicy") }}
{{- end }}
