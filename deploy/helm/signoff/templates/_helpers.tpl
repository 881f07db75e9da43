{{- define "signoff.name" -}}
{{- if contains "signoff" .Release.Name }}{{ .Release.Name }}{{ else }}{{ .Release.Name }}-signoff{{ end -}}
{{- end }}

{{- define "signoff.selector" -}}
app.kubernetes.io/name: signoff
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "signoff.metadata" -}}
name: {{ include "signoff.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "signoff.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* A byte-order mark is allowed only at the start of a file, and these texts go in the middle of one. */}}
{{- define "signoff.text" -}}
{{ trimPrefix "\ufeff" . }}
{{- end }}
