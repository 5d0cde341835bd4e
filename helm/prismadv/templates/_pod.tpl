{{- define "prismadv.pod" -}}
{{- $image := .Values.image }}
{{- $configuration := include "prismadv.configuration" . | fromJson -}}
metadata:
  labels: {{- merge (include "prismadv.labels" . | fromYaml) (.own.podLabels | default dict) | toYaml | nindent 4 }}
  {{- with .own.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ .Values.serviceAccount.existing | default (include "prismadv.name" .) | quote }}
  automountServiceAccountToken: false
  {{- /* A Service called prismadv-http would otherwise set PRISMADV_HTTP_PORT. */}}
  enableServiceLinks: false
  terminationGracePeriodSeconds: {{ int .own.terminationSeconds }}
  securityContext: {{- toYaml .Values.podSecurityContext | nindent 4 }}
  {{- with $image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $key, $value := pick .own "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- if $value }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
  {{- if and (eq .service "validator") (not .own.affinity) }}
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {{- include "prismadv.selector" . | nindent 16 }}
  {{- end }}
  containers:
    - name: {{ .service }}
      {{- $tag := $image.tag | default .Chart.AppVersion }}
      image: {{ print $image.repository (empty $image.digest | ternary (print ":" $tag) (print "@" $image.digest)) | quote }}
      imagePullPolicy: {{ $image.pullPolicy }}
      command: [prismadv, serve, {{ .service }}]
      workingDir: /tmp
      env: {{- include "prismadv.environment" . | nindent 8 }}
      {{- with .own.envFrom }}
      envFrom: {{- toYaml . | nindent 8 }}
      {{- end }}
      ports:
        - {name: http, containerPort: {{ int .Values.http.port }}}
        {{- if .sparkMaster }}
        - {name: spark-driver, containerPort: {{ int .Values.spark.driverPort }}}
        - {name: spark-blocks, containerPort: {{ int .Values.spark.blockManagerPort }}}
        {{- end }}
      startupProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 5
        timeoutSeconds: 5
        failureThreshold: 60
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 20
        timeoutSeconds: 10
        failureThreshold: 3
      readinessProbe:
        httpGet: {path: /readyz, port: http}
        periodSeconds: 10
        timeoutSeconds: 5
      terminationMessagePolicy: FallbackToLogsOnError
      resources: {{- toYaml .own.resources | nindent 8 }}
      securityContext: {{- toYaml .Values.securityContext | nindent 8 }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if $configuration.secrets }}
        - {name: secrets, mountPath: {{ $configuration.mount }}, readOnly: true}
        {{- end }}
        {{- if .Values.storage.existingClaim }}
        - {name: storage, mountPath: {{ $configuration.settings.storage }}}
        {{- end }}
        {{- if .sparkMaster }}
        - {name: spark-scratch, mountPath: {{ quote .Values.spark.scratch.path }}}
        {{- end }}
        {{- with .own.volumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
  volumes:
    - name: tmp
      emptyDir: {sizeLimit: {{ .own.tmpSize }}}
    {{- with $configuration.secrets }}
    - name: secrets
      projected:
        {{- /* 0440; with no fsGroup only root would match, so then 0444. */}}
        defaultMode: {{ empty $.Values.podSecurityContext.fsGroup | ternary 292 288 }}
        sources:
          {{- range $path, $secret := . }}
          - secret:
              name: {{ quote $secret.name }}
              items: [{key: {{ quote $secret.key }}, path: {{ quote $path }}}]
          {{- end }}
    {{- end }}
    {{- with .Values.storage.existingClaim }}
    - name: storage
      persistentVolumeClaim: {claimName: {{ quote . }}}
    {{- end }}
    {{- if .sparkMaster }}
    - name: spark-scratch
      persistentVolumeClaim: {claimName: {{ quote .Values.spark.scratch.existingClaim }}}
    {{- end }}
    {{- with .own.volumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
