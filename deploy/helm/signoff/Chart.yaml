apiVersion: v2
name: signoff
description: An approval relay. AI agents ask, people decide in chat, and the history can be checked.
type: application
version: 0.2.0
appVersion: 0.2.0
# The pause before a pod stops uses a hook that older versions lack.
kubeVersion: ">=1.30.0-0"
