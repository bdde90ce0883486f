"""Exporting turns as OpenTelemetry traces. Only `otlp` needs the `otel` extra."""
