"""Identification (1:N): running probes against a gallery, and the metrics of the results."""
