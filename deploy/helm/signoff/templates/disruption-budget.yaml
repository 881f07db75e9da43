apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "signoff.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "signoff.selector" . | nindent 6 }}
