"""Verification (1:1): scoring pairs of photos, and the metrics of the scores."""
