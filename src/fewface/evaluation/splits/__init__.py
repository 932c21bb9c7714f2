"""Dividing a dataset into gallery, probes, distractors and generic people."""
