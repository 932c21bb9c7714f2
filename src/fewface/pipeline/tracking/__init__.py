"""Logging a finished run, or a gallery's model, to MLflow."""
