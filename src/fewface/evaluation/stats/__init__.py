"""Confidence intervals, paired tests and cross-validation, with the person as the unit."""
