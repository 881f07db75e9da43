apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "signoff.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "signoff.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "signoff.selector" . | nindent 8 }}
      annotations:
        # The rules are left out of this, because the relay reloads them without a restart.
        checksum/settings: {{ .Values.settings | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise set SIGNOFF_… variables for a Service of that name.
      enableServiceLinks: false
      # This covers the pause below and the 30 seconds that the relay may need.
      terminationGracePeriodSeconds: 40
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: signoff
          image: {{ printf "%s:%s" (required "set image.repository to an image built from the Dockerfile" .Values.image.repository) (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve]
          ports:
            - name: http
              containerPort: 8787
          env:
            - name: SIGNOFF_LISTEN
              value: 0.0.0.0:8787
            - name: SIGNOFF_CONFIG
              value: /etc/signoff/signoff.toml
            - name: SIGNOFF_DATA_DIR
              value: /data
            # These two are named, so that a pod without them does not start on a SQLite database of its own.
            {{- range $name, $source := dict "SIGNOFF_DATABASE_URL" .Values.database "SIGNOFF_SECRET_KEY" .Values.secretKey }}
            - name: {{ $name }}
              valueFrom:
                secretKeyRef:
                  name: {{ quote $source.secret }}
                  key: {{ quote $source.key }}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.envFromSecrets }}
          envFrom:
            {{- range . }}
            - secretRef:
                name: {{ quote . }}
            {{- end }}
          {{- end }}
          # The relay listens only once it has migrated the database, which may take minutes.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 450
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Calls still arrive for a moment after a pod is told to stop.
            preStop:
              sleep: {seconds: 5}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            # A file that is mounted by subPath is never updated, so the whole folder is mounted.
            - {name: config, mountPath: /etc/signoff, readOnly: true}
            - {name: temporary, mountPath: /tmp}
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ .Values.existingConfigMap | default (include "signoff.name" .) | quote }}
        - name: temporary
          emptyDir:
            sizeLimit: {{ quote .Values.temporarySize }}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "signoff.selector" . | nindent 14 }}
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
