"""Four agents to run against `signoff dev`. README.md says how."""

import os

# CrewAI reads these when it is imported. With them, the examples talk to the relay and to nothing else.
os.environ.setdefault("CREWAI_DISABLE_TELEMETRY", "true")
os.environ.setdefault("CREWAI_DISABLE_VERSION_CHECK", "true")
os.environ.setdefault("CREWAI_TRACING_ENABLED", "false")
os.environ.setdefault("OTEL_SDK_DISABLED", "true")
