"""Logging a finished run to MLflow."""
