{{- if .Values.existingConfigMap }}
{{- if or .Values.settings .Values.rules }}
{{- fail "existingConfigMap replaces settings and rules: give it or them, not both" }}
{{- end }}
{{- else }}
{{- $settings := include "signoff.text" .Values.settings }}
{{- $rules := include "signoff.text" (required "give the rules with --set-file rules=rules.toml, or name an existingConfigMap" .Values.rules) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "signoff.metadata" . | nindent 2 }}
data:
  signoff.toml: {{ printf "watch_config = true\n%s\n%s" $settings $rules | toJson }}
{{- end }}
